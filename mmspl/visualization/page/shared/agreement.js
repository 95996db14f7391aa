// The validation view: a verdict for each class and measure, and the selected class's scatter plots.
// Its input is the JSON of `Agreement` in fileio/results/agreement.py.

const AGREEMENT_MEASURES = ['count', 'duration', 'latency'];
// The plot area within the SVG's viewBox, in its units.
const SCATTER = {left: 44, top: 8, size: 180, width: 240, height: 226};

/**
 * Replace the content of `container` by the validation view.
 * @param {HTMLElement} container
 * @param {object} agreement
 */
function renderAgreement(container, agreement) {
  const plots = createElement('div', {className: 'scatter-plots'});
  const buttons = agreement.classes.map((entry, index) =>
    createElement('button', {className: 'agreement-class', onclick: () => selectClass(index)}, entry.name));
  function selectClass(selectedIndex) {
    buttons.forEach((button, index) => { button.ariaPressed = index === selectedIndex; });
    const entry = agreement.classes[selectedIndex];
    plots.replaceChildren(...AGREEMENT_MEASURES.map(measure => createScatterFigure(entry, measure, agreement.description)));
  }

  const headings = ['class', ...AGREEMENT_MEASURES, 'frame F1'].map(text => createElement('th', {scope: 'col'}, text));
  const rows = agreement.classes.map((entry, index) => createElement('tr', {},
    createElement('th', {scope: 'row'}, buttons[index]),
    ...AGREEMENT_MEASURES.map(measure => createElement('td', {className: entry[measure].verdict}, entry[measure].verdict)),
    createElement('td', {}, entry.frame_f1?.toFixed(2) ?? '–')));
  const table = createElement('table', {},
    createElement('thead', {}, createElement('tr', {}, ...headings)), createElement('tbody', {}, ...rows));
  const notes = [
    `The ${agreement.description} against the annotations, in ${formatCount(agreement.recording_count, 'recording')}.`,
    'The line is equality, and the band spans the 95% limits of agreement.',
    ...agreement.notes,
  ];
  container.replaceChildren(createElement('div', {className: 'agreement'},
    createElement('div', {className: 'agreement-table'}, table), plots, createElement('p', {}, notes.join(' '))));
  if (rows.length) selectClass(0);
}

function createScatterFigure(entry, measure, description) {
  const pairs = entry[measure];
  const name = pairs.unit === 'segment' ? 'segment length' : measure;
  const formatSigned = value => `${value < 0 ? '−' : '+'}${Math.abs(value).toFixed(2)}`;
  const lines = [`n = ${pairs.values.length}${pairs.r === null ? '' : `, r = ${pairs.r.toFixed(2)}`}`];
  if (pairs.limits) lines.push(`bias ${formatSigned(pairs.bias)}, limits ${pairs.limits.map(formatSigned).join(' to ')}`);
  const title = `${entry.name}: ${name}`;
  const hasPlot = measure !== 'duration' || pairs.values.length > 0;
  const caption = hasPlot ? lines.join('\n') : 'Only full segments can check durations.';
  const figure = createElement('figure', {className: pairs.verdict},
    createElement('figcaption', {}, createElement('b', {}, title), `\n${caption}`));
  if (hasPlot) {
    const plot = createScatterPlot(pairs, description, measure === 'count' ? '' : ' (s)');
    figure.append(Object.assign(plot, {ariaLabel: `Scatter plot of ${title}`}));
  }
  return figure;
}

function createScatterPlot(pairs, description, unit) {
  const {left, top, size, width, height} = SCATTER;
  const maxValue = [...pairs.reference, ...pairs.values].reduce((a, b) => Math.max(a, b), 0) || 1;
  // Counts have no unit, and get integer ticks at 0, half the limit and the limit.
  const magnitude = 10 ** Math.floor(Math.log10(maxValue));
  const step = unit ? magnitude / 2 : Math.max(magnitude / 5, 2);
  const limit = Number((Math.ceil(1.02 * maxValue / step) * step).toPrecision(6));
  const toX = value => left + size * value / limit;
  const toY = value => top + size * (1 - value / limit);
  const createLabel = (text, x, y, attributes) => createSvgElement('text', {x, y, 'text-anchor': 'middle', ...attributes}, text);

  const [low, high] = pairs.limits ?? [0, 0];
  const corners = [[0, low], [limit, limit + low], [limit, limit + high], [0, high]];
  // A nested svg element clips the band to the plot area.
  const band = createSvgElement('svg', {x: left, y: top, width: size, height: size, viewBox: `${left} ${top} ${size} ${size}`},
    createSvgElement('polygon', {points: corners.map(([x, y]) => `${toX(x)},${toY(y)}`).join(' ')}));
  const circles = pairs.values.map((value, index) =>
    createSvgElement('circle', {cx: toX(pairs.reference[index]), cy: toY(value), r: 3.2}, createSvgElement(
      'title', {}, `${pairs.videos[index]}: ${formatNumber(value)}, annotated ${formatNumber(pairs.reference[index])}`)));
  return createSvgElement('svg', {viewBox: `0 0 ${width} ${height}`, role: 'img'},
    band,
    createSvgElement('path', {d: `M${left},${top}v${size}h${size}M${left},${top + size}l${size},${-size}`}),
    ...[0, limit / 2, limit].flatMap(value => [
      createLabel(formatNumber(value), toX(value), top + size + 14),
      createLabel(formatNumber(value), left - 5, toY(value) + 4, {'text-anchor': 'end'}),
    ]),
    createLabel(`annotations${unit}`, left + size / 2, height - 8),
    createLabel(`${description}${unit}`, -top - size / 2, 11, {transform: 'rotate(-90)'}),
    ...circles);
}

function createSvgElement(tag, attributes, ...children) {
  const element = document.createElementNS('http://www.w3.org/2000/svg', tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}
