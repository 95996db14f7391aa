// DOM updates that the page's panels share.

/**
 * Replaces an element's children if their data changed. An unconditional update would move the
 * focus and make screen readers repeat the content.
 * @param {Element} element
 * @param {*} data Everything that the children depend on; compared as JSON.
 * @param {function(): Array<Node|string>} createChildren
 */
function renderIfChanged(element, data, createChildren) {
  const renderKey = JSON.stringify(data);
  if (renderKey !== element.renderKey) element.replaceChildren(...createChildren());
  element.renderKey = renderKey;
}

/** Sets an element's text if it changed. */
function renderText(element, text) {
  renderIfChanged(element, text, () => text ? [text] : []);
}

/** Sets an element's background and a readable text color, and returns the element. */
function applyColor(element, color) {
  Object.assign(element.style, {background: color, color: getTextColor(color)});
  return element;
}
