// The training panel: its commands and background progress.

/** Starts training once every pending edit is saved. */
async function startTraining() {
  await waitForOutbox();
  if (outbox.length) showToast('Some changes are not saved yet, and training would miss them');
  else sendTrainingCommand('train');
}

/** Cancels training. The previous model stays. */
function cancelTraining() {
  if (serverState.training.is_running) showToast('Training is canceled');
  sendTrainingCommand('cancel');
}

async function sendTrainingCommand(route) {
  await postRequest(route).catch(error => showToast(error.message));
  syncStatus.requestSync();
}

// A null `fraction` makes the bar indeterminate.
function renderProgress(element, isRunning, text, fraction) {
  element.hidden = !isRunning;
  renderText(element.firstChild, text);
  if (fraction === null) element.lastChild.removeAttribute('value');
  else element.lastChild.value = fraction;
}

function renderTrainingPanel() {
  const {training, extraction} = serverState;
  renderProgress($('#training'), training.is_running, `${training.stage}…`, training.progress);
  $('#train').hidden = training.is_running;
  $('#cancel').hidden = !training.is_running;

  const completedCount = extraction.completed_count;
  const videoCount = completedCount + extraction.pending_count;
  // A progress of 1 belongs to a video that is, or is about to be, in completedCount.
  const currentVideoFraction = (extraction.progress ?? 0) % 1;
  renderProgress(
    $('#extraction'), extraction.is_running,
    `Extracting features: ${formatNumber(completedCount)} of ${formatCount(videoCount, 'video')}`,
    (completedCount + currentVideoFraction) / (videoCount || 1));

  renderText($('#task-error'), training.error || extraction.error || videoInfos.get(viewer.videoName)?.error);
}

eventBus.on('state', renderTrainingPanel);
