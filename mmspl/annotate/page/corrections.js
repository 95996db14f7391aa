// Correcting the results on the timeline. Each correction is stored as ordinary annotations: an
// action becomes an annotated segment, and a deleted one becomes a negative of its class.

// The server matches a point with a detection up to this far away.
const MAX_POINT_DISTANCE_SECONDS = 1;
const DOUBTFUL_CONTEXT_SECONDS = 4;

// Returns the annotation that a row of the results stands for, as zero or one rows.
function findAnnotations(result) {
  if (isUnchecked(result)) return [];
  if (result[SOURCE] === 'segment') return [result.slice(0, LABEL + 1)];
  const getDistance = row => Math.max(result[START] - row[START], row[START] - result[END], 0);
  const candidates = tables.points.getRows(result[VIDEO])
    .filter(row => row[LABEL] === result[LABEL] && !isInterval(row) && getDistance(row) <= MAX_POINT_DISTANCE_SECONDS)
    .sort((a, b) => getDistance(a) - getDistance(b));
  const isAvailable = point => !getDistance(point) || !videoResults.getRows().some(row => isSameAction(row, point));
  return candidates.filter(isAvailable).slice(0, 1);
}

function toAnnotation([video, start, end], label) {
  return [video, roundToMilliseconds(start), roundToMilliseconds(end), label];
}

/** Replaces rows of the results by annotations, and selects the new action at the playhead. */
function replaceResults(results, annotations, description) {
  const add = annotations.map(row => toAnnotation(row, row[LABEL]));
  const storedRows = commitPoints(add, results.flatMap(findAnnotations), description);
  if (!storedRows) return;
  const segment = storedRows.findLast(row => isAnnotatedSegment(row) && containsPlayhead(row[START], row[END]));
  const row = segment && !viewer.isPlaying && videoResults.findRow(segment);
  selection.setSelection(row ? {source: 'results', row} : undefined);
}

/** Removes a row from the results, also from those of later models. */
function deleteResult(row) {
  replaceResults([row], [toAnnotation(row, NEGATIVE_PREFIX + row[LABEL])], `Deleted ${formatItem({row})}`);
}

/** Gives a row of the results another label, or accepts it with its own. */
function relabelResult(row, label) {
  const annotations = [toAnnotation(row, label)];
  if (![row[LABEL], BACKGROUND_LABEL].includes(label)) {
    annotations.push(toAnnotation(row, NEGATIVE_PREFIX + row[LABEL]));
  }
  replaceResults([row], annotations, formatItem({row: annotations[0]}));
}

/** Returns the row of the results that is selected in either band, or undefined. */
function getSelectedResult() {
  const {source, row} = selection.item ?? {};
  return ['results', 'points'].includes(source) && isInterval(row) ? videoResults.findRow(row) : undefined;
}

/** Accepts the selected row with its boundaries. */
function acceptSelectedResult() {
  const row = getSelectedResult();
  replaceResults([row], [row], `Accepted ${formatItem({row})}`);
}

/** Accepts the rows that lie wholly in the timeline's view. */
function acceptVisibleResults() {
  const rows = videoResults.getRows().filter(row => row[SOURCE] !== 'segment' && isInterval(row)
    && row[START] >= timeline.viewStart && Math.min(row[END], viewer.duration) <= timeline.viewEnd);
  if (rows.length) replaceResults(rows, rows, `Accepted ${formatCount(rows.length, 'detection')}`);
  else showToast('No detection in view is left to accept');
}

/** Splits the selected row into two actions at the playhead. */
function splitSelectedResult() {
  const row = getSelectedResult();
  const [video, start, end, label] = row;
  const time = roundToMilliseconds(viewer.time);
  const parts = [[video, start, time, label], [video, time, end, label]];
  if (parts.some(part => part[END] - part[START] < MIN_EVENT_SECONDS)) {
    showToast('First move the playhead to where it should be split');
  } else {
    replaceResults([row], parts, `Split ${label} at ${formatTime(time, 2)}`);
  }
}

/** Merges the selected row with the next one of its class. */
function mergeSelectedResult() {
  const row = getSelectedResult();
  const [nextRow] = videoResults.getRows()
    .filter(other => other[LABEL] === row[LABEL] && other[START] > row[START])
    .sort((a, b) => a[START] - b[START]);
  if (!nextRow) {
    showToast(`No later ${row[LABEL]} in this video`);
    return;
  }
  const mergedRow = joinRows([row, nextRow]);
  replaceResults([row, nextRow], [mergedRow], `Joined: ${formatItem({row: mergedRow})}`);
}

// The keys of the rows that were shown, so that pressing the key again skips one.
const visitedDoubtfulKeys = new Set();

/** Opens a video paused at a row's start, with some context on the timeline. */
async function revealRow([video, start, end]) {
  suggestions.stopSuggestions();
  await viewer.openVideo(video, {start, paused: true});
  await viewer.waitUntilReady();
  if (video !== viewer.videoName) return;
  const margin = Math.max(end - start, DOUBTFUL_CONTEXT_SECONDS);
  timeline.setView(start - margin, end + margin);
}

/** Selects the most doubtful detection of the project that was not shown yet. */
async function showNextDoubtfulResult() {
  await waitForOutbox();  // The server omits the detections that saved edits correct.
  const rows = await fetchJson('doubtful-detections').catch(error => showToast(error.message));
  if (!rows) return;
  const doubtfulRow = rows.find(row => !visitedDoubtfulKeys.has(getRowKey(row)));
  if (!doubtfulRow) {
    visitedDoubtfulKeys.clear();
    showToast(rows.length ? 'That was the last one. Press again for those you skipped.' : 'No detection is left to check');
    return;
  }
  visitedDoubtfulKeys.add(getRowKey(doubtfulRow));
  await revealRow(doubtfulRow);
  await videoResults.loadIfStale();
  const row = videoResults.findRow(doubtfulRow);
  if (!row) return;
  selection.selectItem({source: 'results', row});
  showToast(isUnchecked(row)
    ? `Is this ${row[LABEL]}? Score ${row[SCORE].toFixed(2)}`
    : `You clicked ${row[LABEL]} here, but it does not look like the others`, getLabelColor(row[LABEL]));
}
