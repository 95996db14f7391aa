// Dispatches keys and buttons to commands and classes, and lists the shortcuts in the help dialog.

const KEY_NAMES = {
  ' ': 'Space',
  ArrowLeft: '←',
  ArrowRight: '→',
  ArrowUp: '↑',
  ArrowDown: '↓',
  Delete: 'Del',
  Escape: 'Esc',
};

const DOUBLE_PRESS_MILLISECONDS = 500;

let lastActivation = {};  // The `debounceGroup` and `timeStamp` of the last command or class key.

function isCommandEnabled(command) {
  return command.isEnabled?.() ?? true;
}

function runCommand(command, event) {
  const {debounceGroup} = command;
  const isDoublePress = debounceGroup && debounceGroup === lastActivation.debounceGroup
    && event.timeStamp - lastActivation.timeStamp < DOUBLE_PRESS_MILLISECONDS;
  lastActivation = {debounceGroup, timeStamp: event.timeStamp};
  if (!isDoublePress && isCommandEnabled(command)) command.run(event);
}

// Returns a key event as a shortcut such as 'Ctrl Shift Z'. Shift and Alt are ignored for symbols
// and digits, because some layouts need Shift or AltGr (Ctrl with Alt) to type 1 or [.
function getShortcut({key, shiftKey, ctrlKey, metaKey, altKey}) {
  const isCharacter = key.length === 1;
  const isSymbol = isCharacter && key.toLowerCase() === key.toUpperCase();
  const parts = [];
  if ((ctrlKey && !altKey) || metaKey) parts.push('Ctrl');
  if (altKey && !isSymbol) parts.push('Alt');
  if (shiftKey && !isSymbol) parts.push('Shift');
  parts.push(KEY_NAMES[key] ?? (isCharacter ? key.toUpperCase() : key));
  return parts.join(' ');
}

// A menu keeps the focus after it is closed, and must not take the keys. While open, it gets them all.
function isHandledByElement(element, shortcut) {
  return element.matches('input:not([type=range])')
    || (element.matches('select') && shortcut === 'Enter')
    || (element.matches('button') && ['Space', 'Enter'].includes(shortcut));
}

function handleShortcut(event) {
  const shortcut = getShortcut(event);
  if (isHandledByElement(event.target, shortcut) || $('dialog[open]')) return;
  const command = Object.values(COMMANDS).find(({keys}) => keys.includes(shortcut));
  const className = getSortedClasses().find(row => row[CLASS_KEY].toUpperCase() === shortcut)?.[CLASS_NAME];
  if (!command && !className) return;
  event.preventDefault();
  if (event.repeat && !command?.repeats) return;
  runCommand(command ?? {run: () => applyLabel(className, event)}, event);
}

function createShortcutLine(key, description) {
  return createElement('p', {}, createElement('span', {}, createElement('kbd', {}, key)), description);
}

/** Fills the help dialog. Call it once. */
function renderShortcutHelp() {
  for (const [heading, commands] of Object.entries(COMMAND_GROUPS)) {
    const lines = Object.values(commands).map(({keys, description}) => createShortcutLine(keys[0], description));
    if (heading === 'Click') {
      lines.unshift(createShortcutLine('1 … Z', 'A class key: click, or relabel the chosen click'));
    }
    $('#shortcuts').append(createElement('section', {}, createElement('h3', {}, heading), ...lines));
  }
}

/** Connects each button that has a data-command attribute to that command. Call it once. */
function bindCommandButtons() {
  for (const button of $$('[data-command]')) {
    const command = COMMANDS[button.dataset.command];
    const [key] = command.keys;
    button.title = `${command.description} (${key})`;
    button.onclick = event => runCommand(command, event);
    if (!button.matches('.no-shortcut')) button.append(createElement('kbd', {}, key));
  }
}

function updateCommandButtons() {
  for (const button of $$('[data-command]')) {
    button.disabled = !isCommandEnabled(COMMANDS[button.dataset.command]);
  }
}

// A button that kept the focus after a mouse click would receive the next Space.
function blurClickedButton({detail: clickCount, target}) {
  if (clickCount && !target.closest('dialog')) target.closest('button')?.blur();
}

addEventListener('keydown', handleShortcut);
addEventListener('click', blurClickedButton, {capture: true});
for (const button of $$('[data-close]')) button.onclick = () => button.closest('dialog').close();
viewer.video.addEventListener('loadedmetadata', updateCommandButtons);
eventBus.on('state edit selection ready', updateCommandButtons);
