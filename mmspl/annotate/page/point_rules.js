// The rules that keep a video's annotations consistent: an action has one annotation, and no
// negative overlaps a positive of its class.

// The time on each side of a new point that is cut out of a negative interval.
const POINT_MARGIN_SECONDS = 1;
const NEARBY_POINT_SECONDS = 0.5;

/** Returns whether `negativeRow` is a negative that overlaps and contradicts `positiveRow`. */
function isContradiction(negativeRow, positiveRow) {
  const positiveLabel = positiveRow[LABEL];
  return hasOverlap(negativeRow, positiveRow)
    && !isNegativeLabel(positiveLabel)
    && [BACKGROUND_LABEL, NEGATIVE_PREFIX + positiveLabel].includes(negativeRow[LABEL]);
}

/** Returns whether two rows are overlapping positives of one class. */
function isSameAction(first, second) {
  return first[LABEL] === second[LABEL] && !isNegativeLabel(first[LABEL]) && hasOverlap(first, second);
}

// Returns the parts of a negative outside the positives that contradict it.
function splitNegative([video, start, end, label], positiveRows) {
  const parts = [];
  let partStart = start;
  for (const row of positiveRows.toSorted((a, b) => a[START] - b[START])) {
    const margin = isInterval(row) ? 0 : POINT_MARGIN_SECONDS;
    parts.push([video, partStart, roundToMilliseconds(row[START] - margin), label]);
    partStart = Math.max(partStart, roundToMilliseconds(row[END] + margin));
  }
  return [...parts, [video, partStart, end, label]].filter(isInterval);
}

function joinRows(rows) {
  const [[video, , , label]] = rows;
  return [video, Math.min(...rows.map(row => row[START])), Math.max(...rows.map(row => row[END])), label];
}

/**
 * Commits an edit of one video's points. A new segment absorbs the annotations of its class that it
 * overlaps, and a new positive splits a negative. A point inside a segment of its class, and a
 * negative over a positive, are rejected.
 * @param {Row[]} add At least one row.
 * @param {Row[]} remove
 * @param {string} description See commitEdit().
 * @returns {Row[]|undefined} The rows of `add` as they were stored, or undefined if it was rejected.
 */
function commitPoints(add, remove, description) {
  const removedRows = new Table(remove);
  const otherRows = tables.points.getRows(add[0][VIDEO]).filter(row => !removedRows.hasRow(row));
  const isBlockedBy = (added, row) => isContradiction(added, row)
    || (!isInterval(added) && isInterval(row) && isSameAction(added, row));
  const blockingRow = otherRows.find(row => add.some(added => isBlockedBy(added, row)));
  if (blockingRow) {
    showToast(`There is a click there: ${formatItem({row: blockingRow})}. Delete it first.`);
    return undefined;
  }

  const findAbsorbedRows = added => otherRows.filter(row => isInterval(added) && isSameAction(added, row));
  const absorbedRows = add.flatMap(findAbsorbedRows);
  const storedRows = add.map(added => joinRows([added, ...findAbsorbedRows(added)]));
  const findPositives = negative => storedRows.filter(added => isContradiction(negative, added));
  const negativeRows = otherRows.filter(row => findPositives(row).length);
  const points = {
    add: [...storedRows, ...negativeRows.flatMap(row => splitNegative(row, findPositives(row)))],
    remove: [...remove, ...absorbedRows, ...negativeRows],
  };
  if (absorbedRows.length) description += `, joined with ${formatCount(absorbedRows.length, 'earlier click')}`;
  if (negativeRows.length) description += `, cut out of “${formatLabel(negativeRows[0][LABEL])}”`;
  const options = {color: getLabelColor(add[0][LABEL]), restoreView: createViewRestorer(add[0])};
  commitEdit({points}, description, options);
  return storedRows;
}

/** Returns an earlier annotation that probably marks the same action as a new point. */
function findProbableDuplicate(point) {
  const [video, time, , label] = point;
  const action = videoResults.getRows().find(row => isSameAction(row, point)) ?? point;
  const neighborhood = [
    video, Math.min(action[START], time - NEARBY_POINT_SECONDS), Math.max(action[END], time + NEARBY_POINT_SECONDS), label,
  ];
  return tables.points.getRows(video).find(row => isSameAction(row, neighborhood));
}
