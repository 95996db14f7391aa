// Every command and its shortcuts. The buttons and the help dialog are generated from this table.
// Unmodified letters and the digits 1 to 9 are reserved for classes.

/**
 * @typedef {Object} Command
 * @property {string[]} keys Shortcuts, as getShortcut() formats them. The first is displayed.
 * @property {string} description For the user.
 * @property {function(Event)} run
 * @property {function(): boolean} [isEnabled] By default, always.
 * @property {boolean} [repeats] Whether holding the key repeats the command.
 * @property {string} [debounceGroup] A command is ignored right after another of its group. Its
 *   button or key then acts on something that the user has not seen yet.
 */

const isViewerReady = () => viewer.isReady;
const hasModel = () => Boolean(serverState.model);
const hasSelectedResult = () => Boolean(getSelectedResult());

/** Commands by name, under their headings in the help dialog. */
const COMMAND_GROUPS = {
  'Watch': {
    togglePlayback: {
      keys: ['Space'],
      description: 'Play or pause',
      run: () => viewer.togglePlayback(),
    },
    stepBackward: {
      keys: ['←'],
      description: 'A frame back',
      run: () => viewer.stepFrame(-1),
      repeats: true,
    },
    stepForward: {
      keys: ['→'],
      description: 'A frame forward',
      run: () => viewer.stepFrame(1),
      repeats: true,
    },
    seekBackward: {
      keys: ['Shift ←'],
      description: '5 s back',
      run: () => viewer.seek(viewer.time - 5),
      repeats: true,
    },
    seekForward: {
      keys: ['Shift →'],
      description: '5 s forward',
      run: () => viewer.seek(viewer.time + 5),
      repeats: true,
    },
    seekToStart: {
      keys: ['Home'],
      description: 'To the start',
      run: () => viewer.seek(0),
    },
    seekToEnd: {
      keys: ['End'],
      description: 'To the end',
      run: () => viewer.seek(Infinity),
    },
    increaseSpeed: {
      keys: ['↑'],
      description: 'Faster, up to 8×',
      run: () => viewer.changeSpeed(1),
    },
    decreaseSpeed: {
      keys: ['↓'],
      description: 'Slower, down to 0.25×',
      run: () => viewer.changeSpeed(-1),
    },
    toggleSound: {
      keys: ['Shift S'],
      description: 'Sound on or off',
      run: () => viewer.toggleSound(),
    },
    zoomIn: {
      keys: ['+', '='],
      description: 'Zoom in',
      run: () => zoomTimeline(0.5),
      repeats: true,
    },
    zoomOut: {
      keys: ['-'],
      description: 'Zoom out',
      run: () => zoomTimeline(2),
      repeats: true,
    },
    openPreviousVideo: {
      keys: ['Shift ↑', 'PageUp'],
      description: 'The video before',
      run: () => navigateToAdjacentVideo(-1),
    },
    openNextVideo: {
      keys: ['Shift ↓', 'PageDown'],
      description: 'The next video',
      run: () => navigateToAdjacentVideo(1),
    },
    findVideo: {
      keys: ['/'],
      description: 'Find a video',
      run: () => $('#filter').select(),
    },
  },
  'Click': {
    labelBackground: {
      keys: ['0'],
      description: 'Nothing here',
      run: event => applyLabel(BACKGROUND_LABEL, event),
    },
    selectPrevious: {
      keys: [','],
      description: 'Choose the click or result before',
      run: () => selection.selectAdjacent(-1),
    },
    selectNext: {
      keys: ['.'],
      description: 'Choose the next click or result',
      run: () => selection.selectAdjacent(1),
    },
    moveSelection: {
      keys: ['Shift M'],
      description: 'Move the chosen click here',
      run: moveSelectionToPlayhead,
      isEnabled: isViewerReady,
    },
    deleteSelection: {
      keys: ['Del', 'Backspace'],
      description: 'Delete it',
      run: deleteSelection,
      isEnabled: isViewerReady,
    },
    setStart: {
      keys: ['['],
      description: 'Start a stretch, or move a start here',
      run: event => setBoundary('start', event),
      isEnabled: isViewerReady,
    },
    setEnd: {
      keys: [']'],
      description: 'End it, or move an end here',
      run: event => setBoundary('end', event),
      isEnabled: isViewerReady,
    },
    markReviewed: {
      keys: ['Shift D'],
      description: 'The stretch or the video is done: each action in it has its click',
      run: markCurrentReviewed,
      debounceGroup: 'review',
      isEnabled: isViewerReady,
    },
    markReviewedToPlayhead: {
      keys: ['Shift H'],
      description: 'Done from the start up to here',
      run: () => markReviewed(0, viewer.time),
      isEnabled: isViewerReady,
    },
    escape: {
      keys: ['Esc'],
      description: 'Choose nothing; stop “Watch next”',
      run: handleEscape,
    },
    undo: {
      keys: ['Ctrl Z'],
      description: 'Undo',
      run: undoEdit,
      isEnabled: () => undoStack.length > 0,
      repeats: true,
    },
    redo: {
      keys: ['Ctrl Y', 'Ctrl Shift Z'],
      description: 'Redo',
      run: redoEdit,
      isEnabled: () => redoStack.length > 0,
      repeats: true,
    },
  },
  'Correct': {
    showNextDoubtful: {
      keys: ['Shift R'],
      description: 'Go to the next doubtful detection',
      run: showNextDoubtfulResult,
      isEnabled: hasModel,
    },
    acceptResult: {
      keys: ['Enter'],
      description: 'Accept the chosen result, with its start and end',
      run: acceptSelectedResult,
      isEnabled: hasSelectedResult,
    },
    acceptVisible: {
      keys: ['Shift A'],
      description: 'Accept every result in view',
      run: acceptVisibleResults,
      isEnabled: () => viewer.isReady && hasModel(),
    },
    splitResult: {
      keys: ['Shift B'],
      description: 'Break it in two at the playhead',
      run: splitSelectedResult,
      isEnabled: hasSelectedResult,
    },
    mergeResult: {
      keys: ['Shift J'],
      description: 'Join it with the next of its class',
      run: mergeSelectedResult,
      isEnabled: hasSelectedResult,
    },
  },
  'Project': {
    editClasses: {
      keys: ['Shift C'],
      description: 'Edit the classes',
      run: openClassDialog,
    },
    importAnnotations: {
      keys: ['Shift I'],
      description: 'Import clicks',
      run: openImportDialog,
    },
    startTraining: {
      keys: ['Shift T'],
      description: 'Train',
      run: startTraining,
      debounceGroup: 'training',
    },
    cancelTraining: {
      keys: ['Shift X'],
      description: 'Cancel the training',
      run: cancelTraining,
      debounceGroup: 'training',
    },
    showNextSuggestion: {
      keys: ['Shift W'],
      description: 'Watch the stretch that the model is least sure of; again to skip it',
      run: () => suggestions.showNextInterval(),
      isEnabled: hasModel,
    },
    showValidation: {
      keys: ['Shift V'],
      description: 'See how far the results can be trusted',
      run: openValidationDialog,
      isEnabled: hasModel,
    },
    exportResults: {
      keys: ['Shift E'],
      description: 'Export the results',
      run: openExportDialog,
      isEnabled: hasModel,
    },
    showHelp: {
      keys: ['?'],
      description: 'These keys',
      run: () => $('#help-dialog').showModal(),
    },
  },
};

/** @type {Object<string, Command>} */
const COMMANDS = Object.assign({}, ...Object.values(COMMAND_GROUPS));
