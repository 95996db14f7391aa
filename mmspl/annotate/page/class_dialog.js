// The dialog that adds, renames and removes classes.

const MAX_CLASS_NAME_LENGTH = 200;

// The rows that the dialog was opened with. Another tab may change the table in the meantime.
let originalClassRows = [];
let originalRenameCount = 0;

function getClassFieldsets() {
  return $$('#class-rows div');
}

function readClassFieldset(fieldset) {
  return [
    $('[name=name]', fieldset).value.normalize().trim().replace(/\s+/g, ' '),
    $('[name=key]', fieldset).value.toLowerCase(),
    $('[name=color]', fieldset).value,
  ];
}

// Returns the new name input. Without a row, the fields are those of a new class.
function addClassFieldset(row = createClassRow('', getClassFieldsets().map(readClassFieldset))) {
  const [name, key, color] = row;
  const colorInput = createElement('input', {name: 'color', type: 'color', value: color, ariaLabel: 'Color'});
  const nameInput = createElement('input', {
    name: 'name', value: name, placeholder: 'Name, such as groom', ariaLabel: 'Name',
    maxLength: MAX_CLASS_NAME_LENGTH, autocomplete: 'off',
  });
  const keyInput = createElement('input', {
    name: 'key', value: key, ariaLabel: 'Key', maxLength: 1, autocomplete: 'off',
    onfocus: () => keyInput.select(),
  });
  const removeButton = createElement(
    'button', {type: 'button', ariaLabel: 'Remove this class', onclick: () => fieldset.remove()}, '×');
  const fieldset = createElement('div', {originalRow: row}, colorInput, nameInput, keyInput, removeButton);
  $('#class-rows').append(fieldset);
  return nameInput;
}

/** Opens the dialog with the current classes and blank fields for new ones. */
function openClassDialog() {
  $('#class-rows').replaceChildren();
  $('#class-error').textContent = '';
  originalClassRows = getSortedClasses();
  originalRenameCount = classRenames.length;
  for (const row of originalClassRows) addClassFieldset(row);
  const blankCount = originalClassRows.length ? 1 : 3;
  const blankInputs = Array.from({length: blankCount}, () => addClassFieldset());
  $('#class-dialog').showModal();
  blankInputs[0].focus();
}

function findDuplicate(values) {
  return values.find((value, index) => value && values.indexOf(value) < index);
}

// Returns a message for the user, or an empty string if the rows are valid.
function validateClassRows(rows) {
  const names = rows.map(row => row[CLASS_NAME].toLowerCase());
  const keys = rows.map(row => row[CLASS_KEY]);
  const duplicateName = findDuplicate(names);
  if (duplicateName) return `Two classes are named “${duplicateName}”.`;
  const duplicateKey = findDuplicate(keys);
  if (duplicateKey) return `Two classes have the key ${duplicateKey.toUpperCase()}.`;
  if (keys.some(key => !/^[\p{L}1-9]?$/u.test(key))) {
    return 'A key is a letter, or a digit from 1 to 9.';
  }
  if (names.some(name => /^not ?:|^\*$/.test(name))) {
    return '“not:” and “*” are kept for “nothing here” marks.';
  }
  return '';
}

// Returns the table's row of a class that the dialog was opened with, unless it was removed since.
function findCurrentClassRow([originalName]) {
  const followRename = (name, rename) => Object.hasOwn(rename, name) ? rename[name] : name;
  return findClassRow(classRenames.slice(originalRenameCount).reduce(followRename, originalName));
}

// Returns {row, currentRow}. A field that the user left unchanged takes the table's current value.
function rebaseClassFieldset(fieldset) {
  const {originalRow} = fieldset;
  const currentRow = findCurrentClassRow(originalRow);
  const row = readClassFieldset(fieldset)
    .map((value, column) => currentRow && value === originalRow[column] ? currentRow[column] : value);
  return {row, currentRow};
}

// Returns the change that relabels the points of renamed classes and deletes those of removed ones.
function buildRelabelChange(oldNames, newNameByOldName) {
  const changedNames = new Set(oldNames.filter(name => newNameByOldName.get(name) !== name));
  const remove = tables.points.getAllRows().filter(row => changedNames.has(getClassName(row[LABEL])));
  const add = remove
    .filter(row => newNameByOldName.has(getClassName(row[LABEL])))
    .map(([video, start, end, label]) => {
      const prefix = isNegativeLabel(label) ? NEGATIVE_PREFIX : '';
      return [video, start, end, prefix + newNameByOldName.get(getClassName(label))];
    });
  return {add, remove};
}

function submitClassDialog(event) {
  const fieldsets = getClassFieldsets().filter(fieldset => readClassFieldset(fieldset)[CLASS_NAME]);
  const entries = fieldsets.map(rebaseClassFieldset);
  const rows = entries.map(({row}) => row);
  const error = validateClassRows(rows);
  $('#class-error').textContent = error;
  if (error) {
    event.preventDefault();
    return;
  }

  const currentRows = originalClassRows.map(findCurrentClassRow).filter(Boolean);
  const namePairs = entries
    .filter(({currentRow}) => currentRow)
    .map(({row, currentRow}) => [currentRow[CLASS_NAME], row[CLASS_NAME]]);
  const points = buildRelabelChange(currentRows.map(row => row[CLASS_NAME]), new Map(namePairs));
  const deletedCount = points.remove.length - points.add.length;
  const question = `Delete the ${formatCount(deletedCount, 'click')} of the removed classes too?`;
  if (deletedCount && !confirm(question)) {
    event.preventDefault();
    return;
  }
  const rename = Object.fromEntries(namePairs.filter(([oldName, newName]) => oldName !== newName));
  commitEdit({classes: {add: rows, remove: currentRows}, points, rename}, 'Changed the classes');
}

$('#add-class').onclick = () => addClassFieldset().focus();
$('#class-dialog form').onsubmit = submitClassDialog;
