// DOM helpers and text formatting.
// Video and class names are inserted only as text nodes or drawn on a canvas, never as markup.

/** Return the first element under `root` that matches `selector`, or null. */
const $ = (selector, root = document) => root.querySelector(selector);

/** Return an array of all elements under `root` that match `selector`. */
const $$ = (selector, root = document) => [...root.querySelectorAll(selector)];

/**
 * Create an element.
 * @param {string} tag
 * @param {object} [properties] DOM properties to assign.
 * @param {...(Node|string)} children Strings become text nodes.
 * @returns {HTMLElement}
 */
function createElement(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/** Format a number with thousands separators. @type {(value: number) => string} */
const formatNumber = new Intl.NumberFormat('en').format;

/** Format a count with its noun, such as `1 video` or `2,000 videos`. */
const formatCount = (count, noun) => `${formatNumber(count)} ${noun}${count === 1 ? '' : 's'}`;

/** Format `numerator / denominator` as a percentage, or as a dash if the denominator is 0. */
function formatPercent(numerator, denominator) {
  return denominator ? `${(100 * numerator / denominator).toFixed(1)}%` : '–';
}

/** Compare two names in natural order (`v2` before `v10`). @type {(a: string, b: string) => number} */
const compareNames = new Intl.Collator(undefined, {numeric: true}).compare;

/**
 * Format a time as `m:ss`, or as `h:mm:ss` from one hour on.
 * @param {number} seconds Negative values are clamped to 0.
 * @param {number} decimals Decimal digits of the seconds.
 * @returns {string}
 */
function formatTime(seconds, decimals) {
  const rounded = Number(Math.max(seconds, 0).toFixed(decimals));
  const minutes = Math.floor(rounded / 60);
  const secondsText = (rounded % 60).toFixed(decimals).padStart(decimals ? 3 + decimals : 2, '0');
  if (minutes < 60) return `${minutes}:${secondsText}`;
  return `${Math.floor(minutes / 60)}:${String(minutes % 60).padStart(2, '0')}:${secondsText}`;
}
