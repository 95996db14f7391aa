// Starts the page: at the last position or, in a new project, with the class dialog.

function openInitialVideo() {
  if (viewer.videoName) return;
  const [lastVideo] = projectStorage.getItem(STORAGE_KEYS.lastPosition) ?? [];
  navigateToVideo(videoInfos.has(lastVideo) ? lastVideo : findNextUnreviewedVideo() ?? filteredVideoNames[0]);
  if (!getSortedClasses().length && !serverState.errors.length) openClassDialog();
}

eventBus.on('state', openInitialVideo);
renderShortcutHelp();
bindCommandButtons();
eventBus.emit('selection');
new ResizeObserver(() => timeline.draw()).observe($('#timeline'));
matchMedia('(prefers-color-scheme: dark)').addEventListener('change', () => timeline.draw());
runSyncLoop();
