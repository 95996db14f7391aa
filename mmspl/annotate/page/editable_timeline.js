// A Timeline whose events can be moved and resized, and on which a range can be selected.

const RESIZE_HANDLE_PIXELS = 6;
const MIN_RANGE_PIXELS = 6;
const MIN_EVENT_DRAG_PIXELS = 3;
const MIN_CAPTION_PIXELS = 100;
const MIN_EVENT_SECONDS = 0.02;

/**
 * A band's `editable` is 'resize' (its events' boundaries can be dragged), 'move' (whole events
 * too) or false.
 */
class EditableTimeline extends Timeline {
  /**
   * @param {Object} options Those of Timeline, and:
   * @param {function(number)} options.onScrub A dragged boundary is at this time.
   * @param {function({band, row}, number, number)} options.onMove An event was dropped at this
   *     start and end.
   * @param {function(number, number)} options.onSelectRange The user dragged with Shift between
   *     these times.
   */
  constructor({onScrub, onMove, onSelectRange, ...options}) {
    super(options);
    Object.assign(this, {onScrub, onMove, onSelectRange});
    this.eventDrag = undefined;
    this.canvas.removeAttribute('tabindex');  // The page's shortcuts work regardless of the focus.
    this.rangeHighlight = createElement('i', {className: 'range-highlight', hidden: true});
    this.hatching = createElement('div');
    this.element.append(this.hatching, this.rangeHighlight);
  }

  /** Hatches ascending [start, end] pairs of seconds, and writes `text` on the wide ones. */
  hatchIntervals(intervals, text) {
    const boxes = [];
    for (const [start, end] of intervals) {
      const left = Math.floor(Math.max(this.timeToX(start), GUTTER_WIDTH));
      const right = Math.ceil(Math.min(this.timeToX(end), this.width));
      // Joining adjacent boxes bounds their number by the width.
      if (left <= boxes.at(-1)?.right) boxes.at(-1).right = right;
      else if (right > left) boxes.push({left, right});
    }
    renderIfChanged(this.hatching, boxes, () => boxes.map(({left, right}) => {
      const element = createElement('i', {className: 'hatching'}, right - left > MIN_CAPTION_PIXELS ? text : '');
      Object.assign(element.style, {left: `${left}px`, width: `${right - left}px`});
      return element;
    }));
  }

  /** Highlights a range in seconds. NaN hides the highlight. */
  highlightRange(start, end) {
    const left = Math.max(this.timeToX(start), GUTTER_WIDTH);
    const right = this.timeToX(end);
    this.rangeHighlight.hidden = !(right >= left);
    Object.assign(this.rangeHighlight.style, {left: `${left}px`, width: `${right - left}px`});
  }

  getClampedTime(x) {
    return Math.min(Math.max(this.xToTime(x), 0), this.duration);
  }

  // Returns the event under the pointer and the `boundaries` that a drag would move, if any.
  findDragTarget(pointerEvent) {
    const box = this.findBoxAt(pointerEvent);
    if (!box?.band.editable) return undefined;
    const {band, row} = box;
    const start = band.start[row];
    const end = band.end[row];
    const startDistance = Math.abs(this.timeToX(start) - pointerEvent.offsetX);
    const endDistance = Math.abs(this.timeToX(end) - pointerEvent.offsetX);
    if (start !== end && Math.min(startDistance, endDistance) <= RESIZE_HANDLE_PIXELS) {
      return {band, row, start, end, boundaries: [startDistance < endDistance ? 'start' : 'end']};
    }
    return band.editable === 'move' ? {band, row, start, end, boundaries: ['start', 'end']} : undefined;
  }

  // Keeps the event inside the video and at least MIN_EVENT_SECONDS long.
  dragEventTo(x) {
    const drag = this.eventDrag;
    const {band, row, start, end, boundaries} = drag;
    const maxShrink = end - start - MIN_EVENT_SECONDS;
    const minShift = boundaries.includes('start') ? -start : -maxShrink;
    const maxShift = boundaries.includes('end') ? this.duration - end : maxShrink;
    const pointerShift = this.xToTime(x) - this.xToTime(this.pointerDownX);
    const shift = Math.min(Math.max(pointerShift, minShift), maxShift);
    for (const boundary of boundaries) band[boundary][row] = roundToMilliseconds(drag[boundary] + shift);
    showTooltip('');
    this.draw();
    this.onScrub(drag[boundaries[0]] + shift);
  }

  handlePointerDown(event) {
    super.handlePointerDown(event);
    this.eventDrag = event.button || event.shiftKey ? undefined : this.findDragTarget(event);
  }

  handlePointerMove(event) {
    const drag = this.eventDrag;
    if (!drag) {
      super.handlePointerMove(event);
      if (this.findDragTarget(event)?.boundaries.length === 1) this.canvas.style.cursor = 'ew-resize';
      return;
    }
    drag.hasMoved ||= Math.abs(event.offsetX - this.pointerDownX) > MIN_EVENT_DRAG_PIXELS;
    if (drag.hasMoved) this.dragEventTo(event.offsetX);
  }

  handlePointerUp(event) {
    const {eventDrag: drag, pointerDownX} = this;
    if (drag?.hasMoved) {
      this.handlePointerCancel();
      this.onMove(drag, drag.band.start[drag.row], drag.band.end[drag.row]);
    } else if (event.shiftKey && Math.abs(event.offsetX - pointerDownX) > MIN_RANGE_PIXELS) {
      this.handlePointerCancel();
      this.onSelectRange(this.getClampedTime(pointerDownX), this.getClampedTime(event.offsetX));
    } else {
      super.handlePointerUp(event);
    }
  }

  // With an `event`, the browser canceled the drag, and the dragged event returns to its origin.
  handlePointerCancel(event) {
    const drag = this.eventDrag;
    this.eventDrag = undefined;
    super.handlePointerCancel();
    if (event && drag?.hasMoved) this.onMove(drag, drag.start, drag.end);
  }
}
