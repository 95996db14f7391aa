// Layout and canvas rendering of a Timeline. Sizes are in CSS pixels.

/** Width of the band names to the left of the time axis. */
const GUTTER_WIDTH = 70;
/** Height of one lane of a band. */
const LANE_HEIGHT = 23;
/** Vertical gap between two bands. */
const BAND_GAP = 3;
const BOX_HEIGHT = 18;
const AXIS_HEIGHT = 16;
const DEFAULT_MAX_LANES = 4;
const MIN_TICK_SPACING = 80;
const TICK_STEP_SECONDS = [0.01, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800];

/**
 * @typedef {object} Box The rectangle of one event. It is also a TimelineEvent.
 * @property {Band} band
 * @property {number} row
 * @property {number} left
 * @property {number} right
 * @property {number} top
 */

/**
 * Assign each visible event of a band to the first lane with free space.
 *
 * Events are processed in priority order, so removing the last ones never moves the others. The
 * number of boxes is bounded by the number of pixels; events that do not fit are only counted.
 * @param {Timeline} timeline
 * @param {Band} band
 * @param {number} top The y coordinate of the band.
 * @returns {{band: Band, boxes: Box[], hiddenCount: number, top: number, height: number}}
 */
function computeBandLayout(timeline, band, top) {
  const {width, viewStart, viewEnd} = timeline;
  const maxLanes = band.lanes ?? DEFAULT_MAX_LANES;
  const laneMasks = [];  // Per lane, 1 for each occupied pixel column.
  const thinBoxMask = new Uint8Array(width + 1);  // Thin boxes occupy no lane, but one per column is drawn.
  const boxes = [];
  let hiddenCount = 0;

  function allocateLane(left, right) {
    const lane = laneMasks.findIndex(mask => !mask.subarray(left, right).includes(1));
    if (lane >= 0 || laneMasks.length >= maxLanes) return lane;
    laneMasks.push(new Uint8Array(width + 1));
    return laneMasks.length - 1;
  }

  for (const row of band.rows.concat(band.dimmed)) {
    if (band.end[row] < viewStart || band.start[row] > viewEnd) continue;
    const left = Math.round(Math.max(timeline.timeToX(band.start[row]), GUTTER_WIDTH));
    const right = Math.round(Math.min(timeline.timeToX(band.end[row]), width));
    const isThin = right - left < 2;
    let lane = isThin && thinBoxMask[left] ? -1 : allocateLane(left, isThin ? right + 1 : right);
    if (lane < 0) {
      if (!timeline.isSelected({band, row})) {
        hiddenCount++;
        continue;
      }
      lane = laneMasks.length - 1;  // The selected event is always drawn, on top of the others.
    }
    if (isThin) thinBoxMask[left] = 1;
    else laneMasks[lane].fill(1, left, right);
    boxes.push({band, row, left, right: Math.max(right, left + 2), top: top + lane * LANE_HEIGHT + 1});
  }
  const laneCount = band.lanes ?? Math.max(laneMasks.length, 1);
  return {band, boxes, hiddenCount, top, height: laneCount * LANE_HEIGHT};
}

/**
 * Resize the canvas of a timeline and paint it.
 * @param {Timeline} timeline
 * @param {object[]} layouts The result of computeBandLayout for each band, from top to bottom.
 */
function paintTimeline(timeline, layouts) {
  const {canvas, width} = timeline;
  const bottom = layouts.at(-1).top + layouts.at(-1).height;
  canvas.style.height = `${bottom + AXIS_HEIGHT}px`;
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round((bottom + AXIS_HEIGHT) * devicePixelRatio);

  const style = getComputedStyle(canvas);
  const theme = {
    lane: style.getPropertyValue('--lane-background'),
    shadedLane: style.getPropertyValue('--shaded-lane-background'),
    text: style.getPropertyValue('--text-color'),
    muted: style.getPropertyValue('--muted-color'),
    border: style.getPropertyValue('--border-color'),
    error: style.getPropertyValue('--error-color'),
  };
  const context = canvas.getContext('2d');
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = `11px ${style.fontFamily}`;
  context.textBaseline = 'middle';

  for (const {band, top, height} of layouts) {
    context.fillStyle = band.shaded ? theme.shadedLane : theme.lane;
    context.fillRect(GUTTER_WIDTH, top, width - GUTTER_WIDTH, height);
    context.fillStyle = theme.muted;
    context.fillText(band.name, 0, top + LANE_HEIGHT / 2);
  }
  paintAxis(context, timeline, bottom, theme);
  for (const {band, boxes} of layouts) {
    const dimmedRows = new Set(band.dimmed);
    for (const box of boxes) paintBox(context, box, dimmedRows.has(box.row), timeline.isSelected(box), theme);
  }
  const {reviewed, unobserved} = timeline;
  const unreviewed = [...reviewed, [Infinity]].map(([start], index) => [reviewed[index - 1]?.[1] ?? 0, start]);
  if (reviewed.length) paintExcludedIntervals(context, timeline, unreviewed, 'not reviewed', bottom, theme);
  paintExcludedIntervals(context, timeline, unobserved, 'not observed', bottom, theme, bottom - LANE_HEIGHT / 2);
}

function paintAxis(context, timeline, bottom, theme) {
  const {viewStart, viewEnd, width} = timeline;
  const minStep = (viewEnd - viewStart) * MIN_TICK_SPACING / (width - GUTTER_WIDTH);
  const step = TICK_STEP_SECONDS.find(seconds => seconds >= minStep) ?? Math.ceil(minStep / 3600) * 3600;
  const decimals = step < 0.1 ? 2 : step < 1 ? 1 : 0;
  for (let tick = Math.ceil(viewStart / step); tick * step <= viewEnd; tick++) {
    const x = Math.round(timeline.timeToX(tick * step));
    const text = formatTime(tick * step, decimals);
    context.fillStyle = theme.border;
    context.fillRect(x, 0, 1, bottom + AXIS_HEIGHT - 4);
    context.fillStyle = theme.muted;
    if (x + 4 + context.measureText(text).width < width) context.fillText(text, x + 4, bottom + 9);
  }
}

function paintBox(context, {band, row, left, right, top}, isFilteredOut, isSelected, theme) {
  const {text, color, hasError, dimmed} = band.getStyle(row);
  const isDimmed = isFilteredOut || dimmed;
  const isPoint = band.start[row] === band.end[row];
  const gap = right - left > 3 ? 1 : 0;  // Separates adjacent boxes.
  const [x, width] = isPoint ? [left - 4, 8] : [left, right - left - gap];

  context.globalAlpha = isDimmed ? 0.2 : 1;
  if (hasError) {
    context.fillStyle = theme.error;
    context.fillRect(x, top + BOX_HEIGHT, width, 3);
  }
  context.fillStyle = color;
  context.beginPath();
  context.roundRect(x, top, width, BOX_HEIGHT, isPoint ? 4 : 3);
  context.fill();
  context.globalAlpha = 1;
  if (isSelected || isDimmed) {
    context.strokeStyle = isSelected ? theme.text : `${color}80`;
    context.lineWidth = isSelected ? 2 : 1;
    context.stroke();
  }
  if (width > 28) {
    // A dimmed box is nearly transparent, so its text needs contrast with the lane.
    context.fillStyle = isDimmed ? theme.text : getTextColor(color);
    context.fillText(truncateToWidth(context, text, width - 7), x + 4, top + BOX_HEIGHT / 2 + 0.5);
  }
}

// The ellipsis goes in the middle, because long names often differ only in their suffix.
function truncateToWidth(context, text, maxWidth) {
  const width = context.measureText(text).width;
  if (width <= maxWidth) return text;
  const characters = [...text];
  const visibleCount = Math.floor(characters.length * (maxWidth - 14) / width);
  if (visibleCount < 2) return '';
  const suffixLength = visibleCount < 10 ? 0 : Math.floor(visibleCount / 2);
  const prefix = characters.slice(0, visibleCount - suffixLength);
  const suffix = characters.slice(characters.length - suffixLength);
  return [...prefix, '…', ...suffix].join('');
}

function paintExcludedIntervals(context, timeline, intervals, text, bottom, theme, textY = LANE_HEIGHT / 2) {
  for (const [start, end] of intervals) {
    const left = Math.max(timeline.timeToX(start), GUTTER_WIDTH);
    const right = Math.min(timeline.timeToX(end), timeline.width);
    if (right <= left) continue;
    context.fillStyle = '#80889455';
    context.fillRect(left, 0, right - left, bottom);
    context.fillStyle = theme.text;
    if (right - left > 90) context.fillText(text, left + 6, textY);
  }
}
