// The commands that add and edit points, segments, negatives and reviewed intervals.

const NO_SELECTION_MESSAGE = 'First choose a click or a detection, with , or .';

/** Returns a `restoreView` callback that navigates to a row unless it is in view. */
function createViewRestorer([video, start]) {
  return () => {
    const isVisible = video === viewer.videoName && start >= timeline.viewStart && start <= timeline.viewEnd;
    if (!isVisible) navigateToVideo(video, start);
  };
}

function addPoint(label, time) {
  const row = [viewer.videoName, time, time, label];
  const duplicate = findProbableDuplicate(row);
  const warning = duplicate ? `. Clicked ${formatRowTimes(duplicate)} too: Ctrl Z if that is the same action` : '';
  commitPoints([row], [], formatItem({row}) + warning);
}

/** Relabels the selected item, labels the selected range, or adds a point at the playhead. */
function applyLabel(label, event) {
  // During playback the selection is ignored, so that a key always adds a point.
  const {item, activeSpan} = viewer.isPlaying ? {} : selection;
  if (!viewer.isReady) {
    showToast('No video is on the screen');
  } else if (item?.source === 'results') {
    relabelResult(item.row, label);
  } else if (item?.source === 'points' || activeSpan) {
    const row = [viewer.videoName, ...activeSpan ?? item.row.slice(START, END + 1), label];
    if (commitPoints([row], item ? [item.row] : [], formatItem({row}))) selection.clearSelection();
  } else {
    addPoint(label, viewer.getEventTime(event));
  }
}

/** Gives a TimelineItem a new start and end. */
function moveItem({source, row}, start, end) {
  const movedRow = [row[VIDEO], start, end, ...row.slice(LABEL, LABEL + 1)];
  const description = `Moved: ${formatItem({source, row: movedRow})}`;
  if (source === 'reviewed') {
    const otherRows = getReviewedIntervals(row[VIDEO]).filter(other => !hasOverlap(other, row));
    replaceReviewedRows([...otherRows, movedRow], description, createViewRestorer(movedRow));
  } else if (source === 'results') {
    replaceResults([row], [movedRow], description);
  } else {
    const [storedRow] = commitPoints([movedRow], [row], description) ?? [];
    if (storedRow) selection.setSelection({source, row: storedRow});
  }
}

/** Moves the last selected point so that it starts at the playhead. */
function moveSelectionToPlayhead() {
  const item = selection.item ?? selection.previousItem;
  if (item?.source !== 'points') {
    showToast('First choose a click, with , or .');
    return;
  }
  const [, start, end] = item.row;
  const newStart = Math.min(viewer.time, viewer.duration - (end - start));
  moveItem(item, roundToMilliseconds(newStart), roundToMilliseconds(newStart + end - start));
}

/** Sets the 'start' or 'end' of the selected interval, or else of the range, to the playhead. */
function setBoundary(boundary, event) {
  const time = viewer.getEventTime(event);
  const item = selection.resizableItem;
  const [start, end] = boundary === 'start' ? [time, item?.row[END]] : [item?.row[START], time];
  if (end > start) moveItem(item, start, end);
  else if (boundary === 'start') selection.setSelection(undefined, {start: time});
  else if (item) showToast('It would end before it starts');
  else selection.selectRange(selection.range?.start ?? 0, time);
}

/** Deletes the selected item. With none, selects the reviewed interval at the playhead. */
function deleteSelection() {
  const {item} = selection;
  const reviewedRows = getReviewedIntervals(viewer.videoName);
  if (item?.source === 'points') {
    const restoreView = createViewRestorer(item.row);
    commitEdit({points: {remove: [item.row]}}, `Deleted ${formatItem(item)}`, {restoreView});
  } else if (item?.source === 'results') {
    deleteResult(item.row);
  } else if (item) {
    const otherRows = reviewedRows.filter(other => !hasOverlap(other, item.row));
    replaceReviewedRows(otherRows, `No longer done ${formatRowTimes(item.row)}`, createViewRestorer(item.row));
  } else {
    const row = reviewedRows.find(([, start, end]) => containsPlayhead(start, end));
    if (row) selection.setSelection({source: 'reviewed', row});
    else showToast(NO_SELECTION_MESSAGE);
  }
}

function replaceReviewedRows(rows, description, restoreView) {
  const edit = {reviewed: {add: rows, remove: tables.reviewed.getRows(viewer.videoName)}};
  commitEdit(edit, description, {color: REVIEWED_COLOR, restoreView});
  selection.clearSelection();
}

/** Marks the open video as reviewed between two times in any order. */
function markReviewed(firstTime, secondTime, restoreView) {
  const [start, end] = [firstTime, secondTime].map(roundToMilliseconds).sort((a, b) => a - b);
  const row = [viewer.videoName, start, end];
  if (!isInterval(row)) return;
  const droppedCount = videoResults.getRows().filter(result => isUnchecked(result) && hasOverlap(result, row)).length;
  const description = `${viewer.videoName} is done ${formatRowTimes(row)}`
    + (droppedCount ? `, without ${formatCount(droppedCount, 'detection')} that you did not click or accept` : '');
  const rows = getReviewedIntervals(viewer.videoName, [row]);
  replaceReviewedRows(rows, description, restoreView ?? createViewRestorer(row));
}

/** Marks the selected range, the suggested interval or else the whole video as reviewed. */
function markCurrentReviewed() {
  if (selection.range) {
    markReviewed(selection.range.start, selection.range.end ?? viewer.time);
  } else if (suggestions.interval) {
    suggestions.completeInterval();
  } else {
    markReviewed(0, viewer.duration);
    const nextVideo = findNextUnreviewedVideo();
    if (nextVideo) navigateToVideo(nextVideo);
  }
}

/** Clears the selection. The Stop button, or Esc with no selection, also ends the suggestions. */
function handleEscape(event) {
  if (event.type === 'click' || !(selection.item || selection.range)) suggestions.stopSuggestions();
  selection.clearSelection();
}
