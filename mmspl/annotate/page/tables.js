// The page's copy of the project's tables, with the pending edits applied.

/**
 * @typedef {Array} Row One of:
 *   classes: [name, key, color]; points: [video, start, end, label]; reviewed: [video, start, end].
 *   A row of the results is [video, start, end, label, score, source]. Times are seconds. A point
 *   has end === start.
 * @typedef {Object<string, {add: Row[], remove: Row[]}>} Edit Changes by table; all are optional.
 *   Its `rename` may hold new class names by the old ones.
 */

// Column indices.
const VIDEO = 0, START = 1, END = 2, LABEL = 3, SCORE = 4, SOURCE = 5;
const CLASS_NAME = 0, CLASS_KEY = 1, CLASS_COLOR = 2;

const NEGATIVE_PREFIX = 'not:';
const BACKGROUND_LABEL = 'not:*';  // The negative of every class.

/** Returns whether a label states that a class is absent. */
function isNegativeLabel(label) {
  return label.startsWith(NEGATIVE_PREFIX);
}

/** Returns the class that a positive or negative label refers to. */
function getClassName(label) {
  return isNegativeLabel(label) ? label.slice(NEGATIVE_PREFIX.length) : label;
}

/** Returns a string that is equal for equal rows. */
function getRowKey(row) {
  return JSON.stringify(row);
}

/** Returns whether a row has a positive duration, unlike a point. */
function isInterval(row) {
  return row[END] > row[START];
}

/** Returns whether a row of the points is an action with its boundaries. */
function isAnnotatedSegment(row) {
  return isInterval(row) && !isNegativeLabel(row[LABEL]);
}

/** Returns whether two rows have the same video, times and label. */
function isSameRow(first, second) {
  return [VIDEO, START, END, LABEL].every(column => first[column] === second[column]);
}

/** Returns whether two rows intersect. As in training, an interval excludes its end. */
function hasOverlap(first, second) {
  return first[START] === second[START] || (first[START] < second[END] && second[START] < first[END]);
}

/** Returns seconds rounded to three decimals, the precision of stored times. */
function roundToMilliseconds(seconds) {
  return Math.round(seconds * 1000) / 1000;
}

/** A set of rows, grouped by their first column: the video or the class name. */
class Table {
  constructor(rows = []) {
    this.groups = new Map();
    this.applyChange({add: rows});
  }

  /** Returns whether the table contains an equal row. */
  hasRow(row) {
    return Boolean(this.groups.get(row[0])?.has(getRowKey(row)));
  }

  /** Returns a new array of the rows whose first column is `groupKey`. */
  getRows(groupKey) {
    return [...this.groups.get(groupKey)?.values() ?? []];
  }

  /** Returns a new array of all rows. */
  getAllRows() {
    return [...this.groups.keys()].flatMap(groupKey => this.getRows(groupKey));
  }

  /** Removes and then adds rows. Applying a change twice has no further effect. */
  applyChange({add = [], remove = []} = {}) {
    for (const row of remove) this.groups.get(row[0])?.delete(getRowKey(row));
    for (const row of add) {
      if (!this.groups.has(row[0])) this.groups.set(row[0], new Map());
      this.groups.get(row[0]).set(getRowKey(row), row);
    }
  }
}

const tables = {classes: new Table(), points: new Table(), reviewed: new Table()};

/** Returns an Edit in the format of localStorage and the API, where points are `clicks`. */
function serializeEdit({points, ...others}) {
  return {...others, clicks: points};
}

/** Returns the Edit of a value in the format of serializeEdit(). */
function deserializeEdit({clicks, ...others}) {
  return {...others, points: clicks};
}

function mapChanges(edit, convertChange) {
  return Object.fromEntries(Object.entries(tables).map(([name, table]) => {
    const {add = [], remove = []} = edit[name] ?? {};
    return [name, convertChange(add, remove, table)];
  }));
}

/** Returns the Edit that undoes `edit`, which must be minimal. */
function invertEdit(edit) {
  const rename = edit.rename && Object.fromEntries(Object.entries(edit.rename).map(pair => pair.reverse()));
  return {...mapChanges(edit, (add, remove) => ({add: remove, remove: add})), rename};
}

/** Returns an Edit without the rows that would not change, so that its inverse is exact. */
function minimizeEdit(edit) {
  const changes = mapChanges(edit, (add, remove, table) => {
    const addedRows = new Table(add);
    return {
      add: add.filter(row => !table.hasRow(row)),
      remove: remove.filter(row => table.hasRow(row) && !addedRows.hasRow(row)),
    };
  });
  return {...changes, rename: edit.rename};
}

/** Applies an Edit to the page's tables only. */
function applyEdit(edit) {
  for (const [name, table] of Object.entries(tables)) table.applyChange(edit[name]);
}

/** Returns the union of a video's reviewed rows and `extraRows`, as sorted disjoint rows. */
function getReviewedIntervals(video, extraRows = []) {
  const rows = [...tables.reviewed.getRows(video), ...extraRows];
  rows.sort((a, b) => a[START] - b[START]);
  const merged = [];
  for (const [, start, end] of rows) {
    const previous = merged.at(-1);
    if (previous && start <= previous[END]) previous[END] = Math.max(previous[END], end);
    else merged.push([video, start, end]);
  }
  return merged;
}
