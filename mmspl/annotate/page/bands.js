// The open video's timeline, with bands for its points, results and reviewed intervals.

/**
 * @typedef {{source: string, row: Row}} TimelineItem `source` is 'points', 'results' or
 *     'reviewed'.
 */

const INITIAL_VIEW_SECONDS = 300;
const REVIEWED_COLOR = '#b9c6d4';
// The mark before the class name, and the tooltip's explanation, by the source of a result.
const RESULT_SOURCES = {
  segment: {mark: '✓ ', note: 'Start and end confirmed by you'},
  point: {mark: '● ', note: 'Your click; start and end from the model'},
  point_only: {mark: '● ', note: 'Your click, which the model missed; its length is a guess'},
  model: {mark: '', note: 'Found by the model'},
};

let displayedResults = [];

const timeline = new EditableTimeline({
  name: 'the video',
  duration: 1,
  onSelect: (event, time) => handleTimelineClick(event && toTimelineItem(event), time),
  onScrub: time => {
    viewer.pause();
    viewer.seek(time);
  },
  onMove: (event, start, end) => {
    moveItem(toTimelineItem(event), start, end);
    renderBands();
  },
  onSelectRange: (start, end) => selection.selectRange(start, end),
  onDraw: () => {
    filmstrip.drawIfViewChanged();
    renderRangeHighlight();
    timeline.hatchIntervals(videoResults.invalidIntervals, 'no usable data');
  },
});
const filmstrip = new Filmstrip($('#filmstrip'), timeline);
$('#timeline').append(timeline.element);

function handleTimelineClick(item, time) {
  if (item) {
    selection.selectItem(item, time);
    return;
  }
  viewer.seek(time);
  selection.setSelection(undefined, selection.range, selection.item ?? selection.previousItem);
}

function toTimelineItem({band, row: index}) {
  return {source: band.source, row: band.sourceRows[index]};
}

/** Returns a row's time or interval as the user reads it. */
function formatRowTimes([, start, end]) {
  if (end > start) return `from ${formatTime(start, 2)} to ${formatTime(end, 2)}`;
  return `at ${formatTime(start, 2)}`;
}

/** Returns a TimelineItem's label and times as the user reads them. */
function formatItem({source, row}) {
  return `${source === 'reviewed' ? 'done' : formatLabel(row[LABEL])} ${formatRowTimes(row)}`;
}

function createBand(source, sourceRows, options) {
  const unsavedRows = getUnsavedRows(source);
  return {
    source,
    sourceRows,
    start: sourceRows.map(row => row[START]),
    end: sourceRows.map(row => row[END]),
    rows: [...sourceRows.keys()],
    dimmed: [],
    lanes: 1,
    getStyle(index) {
      const row = sourceRows[index];
      const dimmed = unsavedRows.has(row);
      if (source === 'reviewed') return {text: '✓ done', color: REVIEWED_COLOR, dimmed};
      const mark = RESULT_SOURCES[row[SOURCE]]?.mark ?? '';
      return {text: mark + formatLabel(row[LABEL]), color: getLabelColor(row[LABEL]), dimmed};
    },
    formatTooltip(index) {
      const row = sourceRows[index];
      const text = formatItem({source, row});
      if (source !== 'results') return text;
      const scoreText = isUnchecked(row) ? `, with a score of ${row[SCORE].toFixed(2)}` : '';
      return `${text}\n${RESULT_SOURCES[row[SOURCE]].note}${scoreText}`;
    },
    ...options,
  };
}

// Returns the timeline event of the selected item, if there is one.
function findSelectedEvent(bands) {
  const {item} = selection;
  const band = bands.find(({source}) => source === item?.source);
  if (!band) return undefined;
  return {band, row: band.sourceRows.findIndex(row => isSameRow(row, item.row))};
}

function renderBands() {
  if (timeline.eventDrag?.hasMoved) return;
  // Intervals come first, so that a point inside one gets the lane below it.
  const pointRows = tables.points.getRows(viewer.videoName);
  pointRows.sort((a, b) => Number(isInterval(b)) - Number(isInterval(a)));
  const reviewedRows = getReviewedIntervals(viewer.videoName);
  displayedResults = videoResults.getRows();
  const bands = [
    createBand('points', pointRows, {name: 'your clicks', lanes: 2, editable: 'move'}),
    createBand('results', displayedResults, {name: 'results', lanes: 2, shaded: true, editable: 'resize'}),
    createBand('reviewed', reviewedRows, {name: 'done', editable: 'resize'}),
  ];
  timeline.selection = findSelectedEvent(bands);
  timeline.setBands(bands);
  renderActiveLabels();
}

function renderRangeHighlight() {
  if (selection.range) {
    const {start, end = viewer.time} = selection.range;
    timeline.highlightRange(Math.min(start, end), Math.max(start, end));
  } else if (suggestions.interval) {
    timeline.highlightRange(suggestions.interval[START], suggestions.interval[END]);
  } else {
    timeline.highlightRange(NaN, NaN);
  }
}

// Overlays the results at the playhead, so that an action that has a click does not get another.
function renderActiveLabels() {
  const activeRows = displayedResults.filter(row => row[START] <= viewer.time && viewer.time < row[END]);
  const badges = activeRows.map(row => ({
    text: `${isUnchecked(row) ? 'model' : 'clicked'}: ${row[LABEL]}`,
    color: getLabelColor(row[LABEL]),
  }));
  renderIfChanged($('#active-labels'), badges, () => badges.map(
    ({text, color}) => applyColor(createElement('span', {}, text), color)));
}

function followPlayhead(time) {
  const {viewStart, viewEnd} = timeline;
  if ((time < viewStart || time > viewEnd) && timeline.isZoomed && !timeline.eventDrag) {
    const playheadFraction = time < viewStart ? 0.5 : 0.1;  // Its position in the new view.
    timeline.panBy(time - viewStart - (viewEnd - viewStart) * playheadFraction);
  }
  timeline.showPlayhead(time);
  renderRangeHighlight();
  renderActiveLabels();
}

/** Fits the timeline to the open video, and centers the default view on the playhead. */
function resetTimelineView() {
  timeline.duration = viewer.duration ?? 1;
  timeline.setView(viewer.time - INITIAL_VIEW_SECONDS / 2, viewer.time + INITIAL_VIEW_SECONDS / 2);
}

/** Multiplies the visible duration by `factor`, around the playhead if that is in view. */
function zoomTimeline(factor) {
  const isPlayheadVisible = viewer.time >= timeline.viewStart && viewer.time <= timeline.viewEnd;
  timeline.zoomBy(factor, isPlayheadVisible ? viewer.time : timeline.focusTime);
}

function renderDistributionWarning() {
  $('#distribution-warning').hidden = !videoResults.isOutOfDistribution;
}

eventBus.on('results', renderDistributionWarning);
eventBus.on('duration', resetTimelineView);
eventBus.on('ready', () => filmstrip.draw());
eventBus.on('time', followPlayhead);
eventBus.on('tables edit saved selection results', renderBands);
