// How far the results can be trusted: the out-of-fold metrics, and the request for whole actions.

const MIN_SEGMENT_COUNT = 5;  // The server checks a class's durations from this many.
const VERDICT_STYLES = {
  reliable: {className: 'success', textContent: 'counts agree'},
  unreliable: {className: 'error', textContent: 'counts differ'},
  unchecked: {className: 'muted', textContent: 'not checked'},
};

/** The last response of api/model-summary, or undefined. */
let modelSummary;

const remoteSummary = new RemoteValue(
  () => [serverState.model?.version, getSortedClasses()],
  () => serverState.model ? fetchJson('model-summary') : undefined,
  summary => {
    modelSummary = summary;
    eventBus.emit('summary');
  });

function createNote(text) {
  return createElement('p', {className: 'muted'}, text);
}

function findClassAgreement(name) {
  return modelSummary?.agreement?.classes.find(entry => entry.name === name);
}

// Formats {value, low, high} with its 95% confidence interval.
function formatEstimate(estimate) {
  if (!estimate) return '–';
  const [value, low, high] = [estimate.value, estimate.low, estimate.high].map(fraction => Math.round(100 * fraction));
  return `${value}% (${low} to ${high})`;
}

function createClassSummary({name, recall, precision}) {
  const verdict = findClassAgreement(name)?.count.verdict ?? 'unchecked';
  const formatFraction = estimate => estimate ? `${Math.round(100 * estimate.value)}%` : '–';
  return createElement('div', {},
    createElement('h3', {}, createSwatch(getLabelColor(name)), name, createElement('span', VERDICT_STYLES[verdict])),
    createNote(`${formatFraction(recall)} found, ${formatFraction(precision)} right`));
}

function createModelSummary(pendingVideoCount) {
  if (!serverState.model) {
    return [createNote('Click every action in a few videos, and mark those as done. With ten or so '
      + 'clicks for each class, train. You can go on clicking meanwhile.')];
  }
  if (!modelSummary) return [];
  const elements = modelSummary.class_metrics?.map(createClassSummary) ?? [createNote('This model was not checked.')];
  if (pendingVideoCount) elements.push(createNote('Other videos follow shortly.'));
  return elements;
}

function createMetricsTable(classMetrics) {
  const createRow = (tag, cells) => createElement('tr', {}, ...cells.map(cell => createElement(tag, {}, cell)));
  return createElement('table', {},
    createRow('th', ['class', 'clicks', 'clicks found', 'detections that are right', 'detections per click']),
    ...classMetrics.map(({name, point_count: pointCount, recall, precision, count_ratio: countRatio}) =>
      createRow('td', [name, formatNumber(pointCount), ...[recall, precision, countRatio].map(formatEstimate)])));
}

function createValidationReport(classMetrics) {
  if (!classMetrics) {
    return [createNote('This model was not checked. Mark a few videos as done, and train again.')];
  }
  return [
    createNote('Each part of the done time was judged by a model that had not seen it. '
      + 'In brackets is the range that probably holds the true figure (95%).'),
    createMetricsTable(classMetrics),
  ];
}

// Only annotations in reviewed time are validated.
function getReviewedAnnotations(className) {
  return [...tables.reviewed.groups.keys()].flatMap(video => {
    const intervals = getReviewedIntervals(video);
    const isReviewed = row => intervals.some(([, start, end]) => start <= row[START] && row[END] <= end);
    return tables.points.getRows(video).filter(row => row[LABEL] === className && isReviewed(row));
  });
}

// The point is random, because the user would pick actions that are long or clear.
async function requestSegment(className) {
  const points = getReviewedAnnotations(className).filter(row => !isInterval(row) && videoInfos.has(row[VIDEO]));
  $('#validation-dialog').close();
  if (!points.length) {
    showToast(`First click more ${className} actions, and mark their videos as done`);
    return;
  }
  await revealRow(points[Math.floor(Math.random() * points.length)]);
  selection.clearSelection();
  const key = findClassRow(className)[CLASS_KEY].toUpperCase() || 'its button';
  showToast(`Press [ at the start of this ${className}, ] at its end, and then ${key}`, getLabelColor(className));
}

function createSegmentRequest(missingCounts) {
  if (!missingCounts.length) return [];
  const buttons = missingCounts.map(([name, count]) => createElement(
    'button', {onclick: () => requestSegment(name)}, createSwatch(getLabelColor(name)), `${name}: ${count} more`));
  return [
    createElement('p', {}, createElement('b', {}, 'Durations cannot be checked from clicks. '),
      `Mark the start and end of ${MIN_SEGMENT_COUNT} actions of each class yourself, and train again. Show me one:`),
    createElement('div', {}, ...buttons),
  ];
}

function renderValidation() {
  const {class_metrics: classMetrics, agreement} = modelSummary ?? {};
  const classRows = getSortedClasses();
  const pendingVideoCount = serverState.extraction.pending_count;
  renderIfChanged(
    $('#class-metrics'), [Boolean(serverState.model), Boolean(modelSummary), classMetrics, agreement, classRows, pendingVideoCount > 0],
    () => createModelSummary(pendingVideoCount));
  if (!$('#validation-dialog').open) return;

  renderIfChanged($('#validation'), classMetrics ?? null, () => createValidationReport(classMetrics));
  const missingCounts = classRows
    .map(([name]) => [name, MIN_SEGMENT_COUNT - getReviewedAnnotations(name).filter(isInterval).length])
    .filter(([, count]) => count > 0);
  renderIfChanged($('#segment-request'), missingCounts, () => createSegmentRequest(missingCounts));
  renderIfChanged($('#agreement'), agreement ?? null, () => {
    const container = createElement('div');
    if (agreement) renderAgreement(container, agreement);
    return [container];
  });
}

/** Opens the validation dialog. The project must have a model. */
function openValidationDialog() {
  $('#validation-dialog').showModal();
  renderValidation();
}

eventBus.on('state', () => remoteSummary.loadIfStale());
eventBus.on('state summary', renderValidation);
