// Feedback to the user: toasts, the save status and alerts.

/** Shows a short message over the video. Longer messages stay longer. */
function showToast(text, color = '#e4e9ef') {
  const toast = applyColor($('#toast'), color);
  toast.textContent = text;
  toast.fadeAnimation?.cancel();
  const timing = {delay: 1000 + 45 * text.length, duration: 200, fill: 'backwards'};
  toast.fadeAnimation = toast.animate({opacity: [1, 0]}, timing);
}

function getSaveStatus() {
  if (outbox.length && syncStatus.error) {
    return {className: 'error', textContent: `${formatCount(outbox.length, 'change')} not saved`};
  }
  if (outbox.length) return {className: '', textContent: 'Saving…'};
  if (syncStatus.error) return {className: 'error', textContent: 'Not connected'};
  if (serverState.project_directory) return {className: 'success', textContent: '✓ Saved'};
  return {className: '', textContent: 'Loading…'};
}

function renderSaveStatus() {
  const element = $('#save-status');
  const status = getSaveStatus();
  if (element.textContent !== status.textContent) Object.assign(element, status);
}

async function dismissNotice(notice) {
  syncStatus.notices = syncStatus.notices.filter(other => other !== notice);
  await postRequest('dismiss', {}, notice).catch(() => {});  // The notice then stays.
  syncStatus.requestSync();
}

function renderAlerts() {
  const errors = serverState.errors.map(
    error => `${error}\nThis file is not written to until you fix it.`);
  if (syncStatus.error && !serverState.errors.includes(syncStatus.error)) {
    const pendingNote = '\nYour changes wait in this browser, and are saved as soon as that works again.';
    errors.push(syncStatus.error + (outbox.length ? pendingNote : ''));
  }
  const notices = [...syncStatus.notices, ...serverState.notices];
  renderIfChanged($('#alerts'), [errors, notices], () => [
    ...errors.map(error => createElement('p', {className: 'error'}, error)),
    ...notices.map(notice => createElement(
      'p', {}, notice, createElement('button', {onclick: () => dismissNotice(notice)}, 'OK'))),
  ]);
}

eventBus.on('sync', renderSaveStatus);
eventBus.on('sync', renderAlerts);
