// Undo and redo of this tab's edits.

const undoStack = [];
const redoStack = [];

/**
 * Saves an edit as one undo step, and announces it.
 * @param {Edit} edit
 * @param {string} description What the edit does, for the user.
 * @param {Object} [options]
 * @param {string} [options.color] The color of the toast.
 * @param {function(boolean)} [options.restoreView] Navigates to the edit after an undo (true) or a
 *     redo (false).
 */
function commitEdit(edit, description, {color, restoreView} = {}) {
  const minimalEdit = minimizeEdit(edit);
  if (Object.keys(tables).some(name => minimalEdit[name].add.length || minimalEdit[name].remove.length)) {
    undoStack.push({edit: minimalEdit, description, restoreView});
    redoStack.length = 0;
    saveEdit(minimalEdit);
  }
  showToast(description, color);
}

/** Reverts the last step of `undoStack`, which must not be empty. */
function undoEdit() {
  const step = undoStack.pop();
  redoStack.push(step);
  saveEdit(invertEdit(step.edit));
  step.restoreView?.(true);
  showToast(`Undone: ${step.description}`);
}

/** Reapplies the last step of `redoStack`, which must not be empty. */
function redoEdit() {
  const step = redoStack.pop();
  undoStack.push(step);
  saveEdit(step.edit);
  step.restoreView?.(false);
  showToast(`Redone: ${step.description}`);
}
