// The data embedded in the page, and its counts under the current filters.

/** The object that report_page.py serializes. `mode` is 'segments', 'points' or 'none'. */
const data = JSON.parse($('#data').textContent);

const ARRAY_TYPES = {float32: Float32Array, uint8: Uint8Array, uint16: Uint16Array, uint32: Uint32Array};

/**
 * @typedef {Object<string, ArrayLike<number>>} ColumnTable Columns by name, sorted by video.
 *   Video `v` has the rows from `offsets[v]` up to, but not including, `offsets[v + 1]`.
 */

function decodeColumn(dtype, base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  return new ARRAY_TYPES[dtype](bytes.buffer);
}

function decodeTable(columns) {
  if (!columns) return {offsets: new Uint8Array(data.videos.length + 1), start: [], end: []};
  return Object.fromEntries(Object.entries(columns).map(([name, column]) => [name, decodeColumn(...column)]));
}

/** A ColumnTable, in descending score order within each video. */
const detections = decodeTable(data.detections);
/**
 * A ColumnTable. For each of `data.groundTruthOutcomes` it has a column with the highest score
 * among the detections that give an instance that outcome.
 */
const groundTruth = decodeTable(data.groundTruth);
/** A ColumnTable of the reviewed intervals. */
const reviewed = decodeTable(data.reviewed);
/** A ColumnTable of the intervals that are invalid, out of distribution or outside the results. */
const unobserved = decodeTable(data.unobserved);
/** A ColumnTable of the time budget's rows with a nonzero count. */
const timeBudget = decodeTable(data.timeBudget);
const hasGroundTruth = data.mode !== 'none';

/** The values of the controls. `minScore` is rounded to float32, like the scores; `classIndex` -1 is all. */
const filters = {minScore: 0, classIndex: -1, errorType: ''};

/** Return the row indices of one video in a ColumnTable. */
function getVideoRows(table, videoIndex) {
  const rows = [];
  for (let row = table.offsets[videoIndex]; row < table.offsets[videoIndex + 1]; row++) rows.push(row);
  return rows;
}

/** Return the [start, end] pairs of one video in a ColumnTable. */
const getVideoSpans = (table, videoIndex) => getVideoRows(table, videoIndex).map(row => [table.start[row], table.end[row]]);

/** Call `callback(row)` for each row of a video in `table` that passes the score and class filters. */
function forEachFilteredRow(table, videoIndex, callback) {
  for (let row = table.offsets[videoIndex]; row < table.offsets[videoIndex + 1]; row++) {
    if (table === detections && detections.score[row] < filters.minScore) break;
    if (filters.classIndex < 0 || table.label[row] === filters.classIndex) callback(row);
  }
}

/** Return the outcome of a row of `detections` or `groundTruth`, such as 'duplicate' or 'missed'. */
function getOutcome(table, row) {
  if (table === detections) return hasGroundTruth ? data.detectionOutcomes[detections.outcome[row]] : 'correct';
  return data.groundTruthOutcomes.find(outcome => groundTruth[outcome][row] >= filters.minScore) ?? 'missed';
}

/** Return the display name of an outcome. */
const formatOutcome = outcome => outcome.replace('_', ' ');

/** Return class indices sorted by class name. */
const sortClassIndices = indices => [...indices].sort((a, b) => compareNames(data.labels[a], data.labels[b]));

/**
 * Count the filtered events of some videos.
 * @param {number[]} videoIndices
 * @returns {Object<string, number>} A count for each outcome, and the totals `detections`,
 *   `groundTruth`, `falsePositives`, `falseNegatives` and `errors`.
 */
function countOutcomes(videoIndices) {
  const counts = {detections: 0, groundTruth: 0, missed: 0, found: 0};
  for (const outcome of [...data.detectionOutcomes, ...data.groundTruthOutcomes]) counts[outcome] = 0;
  for (const videoIndex of videoIndices) {
    forEachFilteredRow(detections, videoIndex, row => {
      counts.detections++;
      counts[getOutcome(detections, row)]++;
    });
    forEachFilteredRow(groundTruth, videoIndex, row => {
      counts.groundTruth++;
      counts[getOutcome(groundTruth, row)]++;
    });
  }
  counts.falsePositives = counts.detections - counts.correct;
  counts.falseNegatives = counts.groundTruth - counts.found;
  counts.errors = counts.falsePositives + counts.falseNegatives;
  return counts;
}

/** Return the duration of a video in seconds, extended to include all of its events. */
function getTimelineDuration(videoIndex) {
  const getLastEnd = table => getVideoRows(table, videoIndex).reduce((end, row) => Math.max(end, table.end[row]), 0);
  return Math.max(data.durations[videoIndex], ...[detections, groundTruth, reviewed].map(getLastEnd)) || 1;
}

/** Return the class, times, score and outcome of a row of `detections` or `groundTruth`, as three lines. */
function formatEvent(table, row) {
  const [start, end] = [table.start[row], table.end[row]];
  let times = formatTime(start, 2);
  if (start !== end) times += ` to ${formatTime(end, 2)} (${(end - start).toFixed(2)} s)`;

  const details = [];
  if (table === detections) {
    details.push(data.sourceDescriptions[detections.source?.[row]] ?? `score ${detections.score[row].toPrecision(3)}`);
  }
  if (hasGroundTruth) {
    const outcome = getOutcome(table, row);
    const description = data.errorDescriptions[outcome];
    details.push(description ? `${formatOutcome(outcome)}: ${description}` : formatOutcome(outcome));
  }
  return `${data.labels[table.label[row]]}\n${times}\n${details.join(' · ')}`;
}
