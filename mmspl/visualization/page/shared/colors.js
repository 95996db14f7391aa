// Class colors.

/**
 * Colors as `#rrggbb`, with a contrast of at least 3 on the dark theme's backgrounds. The OKLab
 * distance between any two is about 0.1 or more.
 */
const PALETTE = [
  '#7fb2ec', '#f5b759', '#6cc79b', '#b080f0', '#f0a3bf', '#e85000', '#c8f0f8', '#209810',
  '#908090', '#b0f860', '#0088e0', '#e05098', '#00a098', '#b09000', '#f878e0', '#00e8f8',
  '#f8c8f8', '#d88870', '#c8a8f8', '#b8c8e0', '#f8e898', '#78b800', '#c880b0', '#c0c818',
];
/** Their counterparts for the light theme. No 24 distinct colors have that contrast in both themes. */
const LIGHT_THEME_PALETTE = [
  '#3880d8', '#b87000', '#189060', '#8050c0', '#d05080', '#582008', '#002090', '#005800',
  '#680070', '#a81800', '#305878', '#887888', '#003838', '#705828', '#a80870', '#0050c8',
  '#c058d0', '#783850', '#5020a8', '#382860', '#e85030', '#008098', '#a05058', '#808800',
];
const darkThemeQuery = matchMedia('(prefers-color-scheme: dark)');

/** Return the color of a class index. Indices past the end of the palette wrap around. */
const getPaletteColor = index => PALETTE[index % PALETTE.length];

/** Return the color of a class index in the current theme. */
const getThemeColor = index => (darkThemeQuery.matches ? PALETTE : LIGHT_THEME_PALETTE)[index % PALETTE.length];

/** Create the swatch of a class index, whose color follows the theme. */
const createClassSwatch = index =>
  createSwatch(`light-dark(${LIGHT_THEME_PALETTE[index % PALETTE.length]}, ${getPaletteColor(index)})`);

/**
 * Return near-black or white, whichever has more contrast by WCAG relative luminance.
 * @param {string} background A color as `#rrggbb`.
 * @returns {string}
 */
function getTextColor(background) {
  const parseChannel = offset => (parseInt(background.slice(offset, offset + 2), 16) / 255) ** 2.2;
  const [red, green, blue] = [1, 3, 5].map(parseChannel);
  const luminance = 0.2126 * red + 0.7152 * green + 0.0722 * blue;
  return luminance > 0.21 ? '#10161d' : '#fff';
}

/** Create a small square element filled with the CSS color `color`. */
function createSwatch(color) {
  const element = createElement('i', {className: 'swatch'});
  element.style.background = color;
  return element;
}
