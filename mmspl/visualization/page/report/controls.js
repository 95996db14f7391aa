// The score slider, the filters and the pagination. Every change re-renders the page from the values
// of the controls. The URL fragment stores them, so that Back, reload and links restore the view.

const PAGE_SIZE = 20;
// The ids of the stored controls, which are also their keys in the URL fragment.
const CONTROL_IDS = ['threshold', 'class', 'search', 'error', 'order'];

// These three hold indices into data.videos.
const allVideos = [...data.videos.keys()].sort((a, b) => compareNames(data.videos[a], data.videos[b]));
let searchMatches = allVideos;
let listedVideos = allVideos;
let pageIndex = 0;
let visibleRows = [];

function applyControls() {
  const minScore = $('#threshold').valueAsNumber;
  if (!Number.isNaN(minScore)) filters.minScore = Math.fround(minScore);
  filters.classIndex = Number($('#class').value);
  filters.errorType = $('#error').value;
  const normalizeText = text => text.normalize().toLowerCase();
  const query = normalizeText($('#search').value.trim());
  // Video names have no extension, but a query may end in one, or in its first characters.
  const [, stem, suffix] = query.match(/^(.+)(\.[^.]*)$/) ?? [];
  const hasSuffix = suffix && data.fileSuffixes.some(known => known.startsWith(suffix));
  const isMatch = name => name.includes(query) || (hasSuffix && name.endsWith(stem));
  searchMatches = query ? allVideos.filter(index => isMatch(normalizeText(data.videos[index]))) : allVideos;
  renderMetrics(searchMatches);
}

function matchesFilters(counts) {
  if (filters.errorType) return counts[filters.errorType] > 0;
  return filters.classIndex < 0 || counts.detections + counts.groundTruth > 0;
}

function updateListedVideos() {
  const sortKey = {errors: filters.errorType || 'errors', detections: 'detections'}[$('#order').value];
  const entries = searchMatches
    .map(videoIndex => ({videoIndex, counts: countOutcomes([videoIndex])}))
    .filter(({counts}) => matchesFilters(counts));
  if (sortKey) entries.sort((a, b) => b.counts[sortKey] - a.counts[sortKey]);
  listedVideos = entries.map(({videoIndex}) => videoIndex);
}

function renderPage(requestedIndex) {
  const pageCount = Math.ceil(listedVideos.length / PAGE_SIZE);
  pageIndex = Math.max(Math.min(requestedIndex, pageCount - 1), 0);
  const offset = pageIndex * PAGE_SIZE;
  // Existing rows are reused, so that they keep their zoom and the player.
  visibleRows = listedVideos.slice(offset, offset + PAGE_SIZE).map(videoIndex =>
    visibleRows.find(row => row.videoIndex === videoIndex) ?? new VideoRow(videoIndex));
  if (!visibleRows.includes(playingRow)) playerPanel.close();
  $('#videos').replaceChildren(...visibleRows.map(row => row.element));

  const range = `${formatNumber(offset + 1)} to ${formatNumber(offset + visibleRows.length)}`;
  $('#page').textContent =
    visibleRows.length ? `${range} of ${formatCount(listedVideos.length, 'video')}` : 'No video fits the filters.';
  $('#previous').disabled = pageIndex === 0;
  $('#next').disabled = pageIndex >= pageCount - 1;
  $('#previous').hidden = $('#next').hidden = pageCount <= 1;
  const {errorType} = filters;
  $('#error-description').textContent =
    errorType ? `${formatOutcome(errorType)}: ${data.errorDescriptions[errorType]}.` : '';
  renderRowsAndLegend();
}

/** Call `render`, and scroll so that the row with the open player keeps its position. */
function keepPlayerPosition(render) {
  const getTop = () => playerPanel.isOpen ? playerPanel.element.getBoundingClientRect().top : NaN;
  const previousTop = getTop();
  render();
  scrollBy(0, getTop() - previousTop || 0);
}

function renderRowsAndLegend() {
  const classIndices = new Set();
  for (const videoRow of visibleRows) {
    videoRow.render();
    for (const table of [detections, groundTruth]) {
      forEachFilteredRow(table, videoRow.videoIndex, row => classIndices.add(table.label[row]));
    }
  }
  $('#legend').replaceChildren(...sortClassIndices(classIndices).map(createClassName));
}

function renderReport(requestedPageIndex) {
  applyControls();
  updateListedVideos();
  renderPage(requestedPageIndex);
}

function commitControls(requestedPageIndex) {
  keepPlayerPosition(() => renderReport(requestedPageIndex));
  storeControlsInUrl();
}

// The list keeps its order while the slider is dragged or a video plays.
function applyThreshold(isFinal) {
  if (isFinal && !playerPanel.isOpen) {
    commitControls(pageIndex);
    return;
  }
  keepPlayerPosition(() => {
    applyControls();
    renderRowsAndLegend();
  });
  if (isFinal) storeControlsInUrl();
}

function storeControlsInUrl() {
  const parameters = new URLSearchParams(CONTROL_IDS.map(id => [id, $(`#${id}`).value]));
  parameters.set('page', pageIndex + 1);
  history.replaceState(null, '', `#${parameters}`);
}

function restoreControlsFromUrl() {
  const parameters = new URLSearchParams(location.hash.slice(1));
  $('#threshold').value = data.minScore ?? $('#slider').min;
  for (const id of CONTROL_IDS) {
    const control = $(`#${id}`);
    const fallback = control.value;
    control.value = parameters.get(id) ?? fallback;
    const isInvalid = control.selectedIndex < 0 || (id === 'threshold' && !control.value);
    if (isInvalid) control.value = fallback;
  }
  $('#slider').value = $('#threshold').value;
  renderReport((parseInt(parameters.get('page')) || 1) - 1);
}

function initializeSlider() {
  // The scores of other methods may lie outside [0, 1].
  const minScore = detections.score.reduce((a, b) => Math.min(a, b), 0);
  const maxScore = detections.score.reduce((a, b) => Math.max(a, b), minScore) || 1;
  const step = 10 ** (Math.round(Math.log10(maxScore - minScore || 1)) - 3);
  const roundLimit = (value, round) => Number((round(value / step / 100) * step * 100).toPrecision(6));
  const slider = $('#slider');
  const numberInput = $('#threshold');
  Object.assign(slider, {min: roundLimit(minScore, Math.floor), max: roundLimit(maxScore, Math.ceil), step});

  slider.addEventListener('input', () => {
    numberInput.value = slider.value;
    applyThreshold(false);
  });
  slider.addEventListener('change', () => applyThreshold(true));
  // Not `change`: it fires on blur, which would reorder the rows in the middle of a click.
  numberInput.addEventListener('input', () => {
    if (!numberInput.value) return;
    slider.value = numberInput.value;
    applyThreshold(true);
  });
}

function scrollToTimelines() {
  $('#timelines').scrollIntoView();
  $('#timelines').focus({preventScroll: true});
}

function setFilter(select, value) {
  select.value = value;
  commitControls(0);
  scrollToTimelines();
}

function changePage(direction) {
  commitControls(pageIndex + direction);
  scrollToTimelines();
}

function redrawTimelines() {
  for (const row of visibleRows) row.timeline.draw();
}

function handleToolbarResize() {
  const toolbar = $('#toolbar');
  const coveredHeight = getComputedStyle(toolbar).position === 'sticky' ? toolbar.offsetHeight : 0;
  document.documentElement.style.setProperty('--toolbar-height', `${coveredHeight}px`);
  redrawTimelines();
}

$$('.classes').forEach(initializeClassTable);
for (const button of $$('[data-class]')) {
  button.addEventListener('click', () => setFilter($('#class'), button.dataset.class));
}
for (const row of $$('[data-error]')) {
  $('button', row).addEventListener('click', () => setFilter($('#error'), row.dataset.error));
}
for (const control of $$('#search, #class, #error, #order')) control.addEventListener('input', () => commitControls(0));
$('#timelines-link').addEventListener('click', scrollToTimelines);
$('#previous').addEventListener('click', () => changePage(-1));
$('#next').addEventListener('click', () => changePage(1));
new ResizeObserver(handleToolbarResize).observe($('#toolbar'));
darkThemeQuery.addEventListener('change', redrawTimelines);
addEventListener('hashchange', restoreControlsFromUrl);

if (data.agreement) renderAgreement($('#agreement'), data.agreement);
initializeSlider();
restoreControlsFromUrl();
