// The list of action classes, with their keys, colors and point counts.

const DEFAULT_CLASS_KEYS = '123456789abcdefghijklmnopqrstuvwxyz';
const NEGATIVE_COLOR = '#8a94a1';

// Each name is submitted once only, because the server may reject it.
const autoCompletedClassNames = new Set();

/** Returns the class rows sorted by key and then name. Classes without a key sort as '~'. */
function getSortedClasses() {
  return tables.classes.getAllRows().sort((a, b) =>
    compareNames(a[CLASS_KEY] || '~', b[CLASS_KEY] || '~')
    || compareNames(a[CLASS_NAME], b[CLASS_NAME]));
}

function findClassRow(name) {
  return tables.classes.getRows(name)[0];
}

/** Returns the color of a label's class, or gray for a negative or unknown label. */
function getLabelColor(label) {
  return findClassRow(label)?.[CLASS_COLOR] || NEGATIVE_COLOR;
}

/** Returns a label as the user reads it. */
function formatLabel(label) {
  if (label === BACKGROUND_LABEL) return 'nothing here';
  return isNegativeLabel(label) ? `not ${getClassName(label)}` : label;
}

/** Returns a class row with a color, and by default a key, that `existingRows` do not use. */
function createClassRow(name, existingRows, key = '') {
  const isUnused = (value, column) => existingRows.every(row => row[column] !== value);
  const unusedKey = [...DEFAULT_CLASS_KEYS].find(candidate => isUnused(candidate, CLASS_KEY));
  const unusedColor = PALETTE.find(candidate => isUnused(candidate, CLASS_COLOR));
  return [name, key || unusedKey || '', unusedColor ?? getPaletteColor(existingRows.length)];
}

function countPointsByLabel() {
  const counts = new Map();
  for (const rows of tables.points.groups.values()) {
    for (const row of rows.values()) counts.set(row[LABEL], (counts.get(row[LABEL]) ?? 0) + 1);
  }
  return counts;
}

/** Assigns a key and a color to classes that were imported or typed into the CSV files. */
function completeClasses() {
  const labels = [...countPointsByLabel().keys()].filter(label => label !== BACKGROUND_LABEL);
  const names = new Set([...labels.map(getClassName), ...getSortedClasses().map(row => row[CLASS_NAME])]);
  // The server relabels a pending point whose class another tab has renamed.
  const formerNames = new Set(outbox.length ? classRenames.flatMap(Object.keys) : []);
  const incompleteNames = [...names]
    .filter(name => !formerNames.has(name))
    .filter(name => !findClassRow(name)?.[CLASS_COLOR] && !autoCompletedClassNames.has(name))
    .sort(compareNames);
  if (!incompleteNames.length || serverState.errors.length) return;

  const add = [];
  for (const name of incompleteNames) {
    autoCompletedClassNames.add(name);
    add.push(createClassRow(name, [...getSortedClasses(), ...add], findClassRow(name)?.[CLASS_KEY]));
  }
  const remove = incompleteNames.flatMap(name => tables.classes.getRows(name));
  saveEdit({classes: {add, remove}});
}

function createClassButton([name, key]) {
  return createElement(
    'button', {className: 'class', title: name, onclick: event => applyLabel(name, event)},
    applyColor(createElement('kbd', {}, key), getLabelColor(name)),
    createElement('span', {}, name),
    createElement('small'));
}

function renderClasses() {
  const classRows = getSortedClasses();
  renderIfChanged($('#classes'), classRows, () => classRows.map(createClassButton));
  const counts = countPointsByLabel();
  for (const button of $$('#classes button')) {
    renderText(button.lastChild, formatNumber(counts.get(button.title) ?? 0));
  }
}

eventBus.on('tables', completeClasses);
eventBus.on('tables edit', renderClasses);
