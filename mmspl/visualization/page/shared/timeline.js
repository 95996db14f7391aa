// A zoomable timeline of one video, with pointer and keyboard input. It depends on neither page.

const tooltipElement = createElement('div', {id: 'tooltip', role: 'status', hidden: true});
document.body.append(tooltipElement);

/** Show `text` near the viewport position (`x`, `y`), or hide the tooltip if `text` is empty. */
function showTooltip(text, x, y) {
  tooltipElement.hidden = !text;
  if (!text) return;
  const {style} = tooltipElement;
  tooltipElement.textContent = text;
  style.left = '0';  // The width is measured where the viewport does not constrain it.
  style.left = `${Math.max(Math.min(x + 12, innerWidth - tooltipElement.offsetWidth - 24), 0)}px`;
  style.top = `${y + 90 > innerHeight ? y - tooltipElement.offsetHeight - 12 : y + 16}px`;
}

addEventListener('keydown', event => {
  if (event.key === 'Escape') showTooltip('');
});

/**
 * @typedef {object} Band A horizontal section of a timeline. A row is an index into `start` and `end`.
 * @property {string} name Unique within the timeline.
 * @property {ArrayLike<number>} start Seconds.
 * @property {ArrayLike<number>} end Seconds; equal to `start` for a point.
 * @property {number[]} rows The events to draw, in descending priority.
 * @property {number[]} dimmed Further events, which are drawn dimmed and skipped by the arrow keys.
 * @property {boolean} [shaded] Use the darker background.
 * @property {number} [lanes] A fixed lane count. By default the height adapts to the events.
 * @property {(row: number) => {text: string, color: string, hasError?: boolean, dimmed?: boolean}} getStyle
 * @property {(row: number) => string} formatTooltip
 */

/** @typedef {{band: Band, row: number}} TimelineEvent */

/**
 * Draws bands of events on a canvas inside `element`, which the page inserts into the document.
 *
 * `viewStart` and `viewEnd` are the visible interval in seconds, `width` is the canvas width in CSS
 * pixels, and `selection` is the selected TimelineEvent, if any. Subclasses may override the
 * `handle*` methods.
 */
class Timeline {
  static DRAG_THRESHOLD_PIXELS = 6;
  static HIT_TOLERANCE_PIXELS = 5;
  static MIN_VIEW_SECONDS = 0.1;

  /**
   * @param {object} options
   * @param {string} options.name The video name, for screen readers.
   * @param {number} options.duration Seconds.
   * @param {number[][]} [options.reviewed] Sorted [start, end] pairs; empty if the whole video is reviewed.
   * @param {number[][]} [options.unobserved] [start, end] pairs for which the model has no output.
   * @param {(event?: TimelineEvent, time?: number) => void} [options.onSelect] Called when the user
   *   selects an event or, outside any event, a time.
   * @param {(hiddenCount: number) => void} options.onDraw Called after drawing, with the number of
   *   events that did not fit into the lanes.
   */
  constructor({name, duration, reviewed = [], unobserved = [], onSelect, onDraw}) {
    Object.assign(this, {duration, reviewed, unobserved, onSelect, onDraw, viewStart: 0, viewEnd: duration});
    this.canvas = createElement('canvas', {tabIndex: 0, role: 'img', ariaLabel: `Timeline of ${name}`});
    this.playhead = createElement('i', {className: 'playhead', hidden: true});
    this.brush = createElement('i', {className: 'brush', hidden: true});
    this.element = createElement('div', {className: 'track'}, this.canvas, this.playhead, this.brush);
    const listeners = {
      pointerdown: event => this.handlePointerDown(event),
      pointermove: event => this.handlePointerMove(event),
      pointerup: event => this.handlePointerUp(event),
      pointercancel: event => this.handlePointerCancel(event),
      wheel: event => this.handleWheel(event),
      keydown: event => this.handleKeyDown(event),
      pointerleave: () => showTooltip(''),
      blur: () => showTooltip(''),
    };
    for (const [type, listener] of Object.entries(listeners)) {
      this.canvas.addEventListener(type, listener, {passive: false});
    }
  }

  /** The length of the visible interval, in seconds. */
  get viewDuration() { return this.viewEnd - this.viewStart; }

  /** Whether only a part of the video is visible. */
  get isZoomed() { return this.viewDuration < 0.999 * this.duration; }

  /** The center of the visible part of the selected event, or else of the view, in seconds. */
  get focusTime() {
    const box = this.findSelectedBox();
    if (!box) return (this.viewStart + this.viewEnd) / 2;
    const start = Math.max(box.band.start[box.row], this.viewStart);
    const end = Math.min(box.band.end[box.row], this.viewEnd);
    return (start + end) / 2;
  }

  /** Convert seconds to an x coordinate on the canvas. */
  timeToX(time) {
    return GUTTER_WIDTH + (time - this.viewStart) / this.viewDuration * (this.width - GUTTER_WIDTH);
  }

  /** Convert an x coordinate on the canvas to seconds. */
  xToTime(x) {
    return this.viewStart + (x - GUTTER_WIDTH) / (this.width - GUTTER_WIDTH) * this.viewDuration;
  }

  /** Return whether a TimelineEvent is the selected one. */
  isSelected({band, row}) {
    return band.name === this.selection?.band.name && row === this.selection.row;
  }

  /**
   * Replace the content and redraw. The selection persists if its row is still in its band's `rows`.
   * @param {Band[]} bands From top to bottom.
   */
  setBands(bands) {
    this.bands = bands;
    const band = this.selection && bands.find(band => band.rows.some(row => this.isSelected({band, row})));
    this.selection = band && {band, row: this.selection.row};
    this.draw();
  }

  /** Recompute the layout for the current canvas width and view, and repaint. */
  draw() {
    this.width = Math.max(this.canvas.clientWidth, 2 * GUTTER_WIDTH);
    const layouts = [];
    let top = 0;
    for (const band of this.bands) {
      const layout = computeBandLayout(this, band, top);
      layouts.push(layout);
      top += layout.height + BAND_GAP;
    }
    this.boxes = layouts.flatMap(layout => layout.boxes);
    paintTimeline(this, layouts);
    this.showPlayhead(this.playheadTime);
    this.onDraw(layouts.reduce((sum, layout) => sum + layout.hiddenCount, 0));
  }

  /** Move the playhead to `time`, in seconds, or hide it if `time` is undefined. */
  showPlayhead(time) {
    this.playheadTime = time;
    this.playhead.hidden = !(time >= this.viewStart);
    this.playhead.style.left = `${Math.round(this.timeToX(time)) - 1}px`;
  }

  /** Show the interval from `start` to `end`, in seconds, shifted and clamped to fit the video. */
  setView(start, end) {
    const viewDuration = Math.min(Math.max(end - start, Timeline.MIN_VIEW_SECONDS), this.duration);
    this.viewStart = Math.max(Math.min(start, this.duration - viewDuration), 0);
    this.viewEnd = this.viewStart + viewDuration;
    this.draw();
  }

  /** Multiply the view's duration by `factor`, keeping `anchorTime` at the same x coordinate. */
  zoomBy(factor, anchorTime) {
    const scaleTime = time => anchorTime + (time - anchorTime) * factor;
    this.setView(scaleTime(this.viewStart), scaleTime(this.viewEnd));
  }

  /** Shift the view by `seconds`. */
  panBy(seconds) {
    this.setView(this.viewStart + seconds, this.viewEnd + seconds);
  }

  /**
   * Return the nearest box within HIT_TOLERANCE_PIXELS of the pointer, so that thin boxes can be hit.
   * @param {PointerEvent} event
   * @returns {Box|undefined}
   */
  findBoxAt({offsetX: x, offsetY: y}) {
    const getDistance = box => Math.max(box.left - x, x - box.right, 0);
    const candidates = this.boxes.filter(box =>
      y >= box.top - 1 && y < box.top + LANE_HEIGHT && getDistance(box) <= Timeline.HIT_TOLERANCE_PIXELS);
    return candidates.reduce((nearest, box) => getDistance(box) < getDistance(nearest) ? box : nearest, candidates[0]);
  }

  findSelectedBox() {
    return this.boxes.find(box => this.isSelected(box));
  }

  // Return the next (direction 1) or previous (-1) event by start time, wrapping around.
  findAdjacentEvent(direction) {
    const getStart = ({band, row}) => band.start[row];
    const events = this.bands.flatMap(band => band.rows.map(row => ({band, row})));
    events.sort((a, b) => getStart(a) - getStart(b));
    const selectedIndex = events.findIndex(event => this.isSelected(event));
    if (selectedIndex >= 0) return events.at((selectedIndex + direction) % events.length);

    // Nothing is selected, or a dimmed event is: search from the view or from that event.
    if (direction > 0) {
      const minStart = this.selection ? getStart(this.selection) : this.viewStart;
      return events.find(event => getStart(event) >= minStart) ?? events[0];
    }
    const maxStart = this.selection ? getStart(this.selection) : this.viewEnd;
    return events.findLast(event => getStart(event) <= maxStart) ?? events.at(-1);
  }

  selectAdjacentEvent(direction) {
    const event = this.findAdjacentEvent(direction);
    if (!event) return;
    this.selection = event;
    const start = event.band.start[event.row];
    const isVisible = start >= this.viewStart && start < this.viewEnd;
    this.panBy(isVisible ? 0 : start - this.viewStart - this.viewDuration / 4);
    const box = this.findSelectedBox();
    const bounds = this.canvas.getBoundingClientRect();
    if (box) showTooltip(event.band.formatTooltip(event.row), bounds.left + box.left, bounds.top + box.top + 8);
  }

  emitSelection(time) {
    if (!this.onSelect) return;
    showTooltip('');
    this.onSelect(this.selection, time);
  }

  /** Start a click or a drag with the primary button, and store its position in `pointerDownX`. */
  handlePointerDown(event) {
    if (event.button) return;
    this.pointerDownX = event.offsetX;
    this.canvas.setPointerCapture(event.pointerId);
  }

  /** Update the zoom brush during a drag, and the tooltip otherwise. */
  handlePointerMove(event) {
    const dragDistance = Math.abs(event.offsetX - this.pointerDownX);  // NaN if no button is down.
    const isDragging = dragDistance > Timeline.DRAG_THRESHOLD_PIXELS;
    this.brush.hidden = !isDragging;
    this.brush.style.left = `${Math.min(event.offsetX, this.pointerDownX)}px`;
    this.brush.style.width = `${dragDistance}px`;
    const box = isDragging ? undefined : this.findBoxAt(event);
    this.canvas.style.cursor = box && this.onSelect ? 'pointer' : '';
    showTooltip(box?.band.formatTooltip(box.row), event.clientX, event.clientY);
  }

  /** Zoom to the dragged interval, or select the event or time under a click. */
  handlePointerUp(event) {
    if (this.pointerDownX === undefined) return;
    const left = Math.min(this.pointerDownX, event.offsetX);
    const right = Math.max(this.pointerDownX, event.offsetX);
    this.handlePointerCancel();
    if (right - left > Timeline.DRAG_THRESHOLD_PIXELS) {
      this.setView(Math.max(this.xToTime(left), this.viewStart), Math.min(this.xToTime(right), this.viewEnd));
      return;
    }
    this.selection = this.findBoxAt(event);
    this.draw();
    if (this.selection || event.offsetX >= GUTTER_WIDTH) this.emitSelection(this.xToTime(event.offsetX));
  }

  /** Reset the drag state. It receives an event only if the browser canceled the drag. */
  handlePointerCancel() {
    this.pointerDownX = undefined;
    this.brush.hidden = true;
  }

  // A pinch gesture arrives as a wheel event with ctrlKey. A plain vertical wheel scrolls the page.
  handleWheel(event) {
    if (event.ctrlKey) {
      const delta = Math.max(-40, Math.min(event.deltaY, 40));
      this.zoomBy(Math.exp(delta / 100), this.xToTime(event.offsetX));
    } else if (event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY)) {
      this.panBy(this.xToTime(event.deltaX || event.deltaY) - this.xToTime(0));
    } else {
      return;
    }
    event.preventDefault();
  }

  handleKeyDown(event) {
    const handleArrow = direction => {
      if (event.shiftKey) this.panBy(direction * this.viewDuration / 4);
      else this.selectAdjacentEvent(direction);
    };
    const actions = {
      'ArrowLeft': () => handleArrow(-1),
      'ArrowRight': () => handleArrow(1),
      '+': () => this.zoomBy(0.5, this.focusTime),
      '=': () => this.zoomBy(0.5, this.focusTime),
      '-': () => this.zoomBy(2, this.focusTime),
      '0': () => this.setView(0, this.duration),
      'Enter': () => this.selection && this.emitSelection(),
    };
    const isBrowserShortcut = event.ctrlKey || event.metaKey || event.altKey;
    if (!actions[event.key] || isBrowserShortcut) return;
    event.preventDefault();
    showTooltip('');
    actions[event.key]();
  }
}
