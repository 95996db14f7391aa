// The selected item or range of the open video. A selection ends when the playhead leaves it.

const SELECTION_TOLERANCE_SECONDS = 0.02;
const MAX_BOUNDARY_REACH_SECONDS = 2;

function containsPlayhead(start, end, margin = SELECTION_TOLERANCE_SECONDS) {
  return start - margin <= viewer.time && viewer.time <= end + margin;
}

const selection = {
  /** @type {TimelineItem|undefined} */
  item: undefined,
  /** {start, end} in seconds, if any. Without an `end`, it extends to the playhead. */
  range: undefined,
  /** The item that the playhead has left. Only commands that move it to the playhead use it. */
  previousItem: undefined,

  /** The interval whose boundaries the keys move, if any. */
  get resizableItem() {
    const item = this.item ?? this.previousItem;
    const isNear = item && containsPlayhead(item.row[START], item.row[END], MAX_BOUNDARY_REACH_SECONDS);
    return isNear && isInterval(item.row) ? item : undefined;
  },

  /** [start, end] of a complete range that the playhead is in. */
  get activeSpan() {
    const {start, end} = this.range ?? {};
    return end > start && containsPlayhead(start, end) ? [start, end] : undefined;
  },

  setSelection(item, range, previousItem) {
    Object.assign(this, {item, range, previousItem});
    eventBus.emit('selection');
  },

  /** Deselects the item and the range. */
  clearSelection() {
    this.setSelection();
  },

  /** Pauses inside an item, at `time` or else at its start, and selects it. */
  selectItem(item, time = item.row[START]) {
    viewer.pause();
    viewer.seek(Math.min(Math.max(time, item.row[START]), item.row[END]));
    this.setSelection(item);
  },

  /** Selects the range between two times in any order, and pauses inside it. */
  selectRange(firstTime, secondTime) {
    const [start, end] = [firstTime, secondTime].map(roundToMilliseconds).sort((a, b) => a - b);
    viewer.pause();
    if (!containsPlayhead(start, end)) viewer.seek(end);
    this.setSelection(undefined, {start, end});
  },

  /** Selects the point or detection after (1) or before (-1) the selection, or the playhead. */
  selectAdjacent(direction) {
    const compareItems = (a, b) =>
      direction * (a.row[START] - b.row[START] || compareNames(JSON.stringify(a), JSON.stringify(b)));
    const isAhead = item => this.item
      ? compareItems(item, this.item) > 0
      : direction * (item.row[START] - viewer.time) > -0.001;
    // A segment's row in the results stands for it. Going forward skips a negative interval
    // at the playhead, such as the one that a correction has just left there.
    const isSkipped = row => isAnnotatedSegment(row)
      ? serverState.model
      : direction > 0 && isInterval(row) && containsPlayhead(row[START], row[END]);
    const pointRows = tables.points.getRows(viewer.videoName).filter(row => !isSkipped(row));
    const items = [
      ...pointRows.map(row => ({source: 'points', row})),
      ...videoResults.getRows().map(row => ({source: 'results', row})),
    ];
    const [nextItem] = items.filter(isAhead).sort(compareItems);
    if (nextItem) this.selectItem(nextItem);
    else showToast(`No ${direction > 0 ? 'later' : 'earlier'} click in this video`);
  },

  dropItemOutsidePlayhead() {
    const {item} = this;
    if (item && !timeline.eventDrag && !containsPlayhead(item.row[START], item.row[END])) {
      this.setSelection(undefined, undefined, item);
    }
  },

  // Playing past the end keeps the range, which the user then marks as reviewed.
  dropRangeOutsidePlayhead() {
    if (this.range?.end !== undefined && !this.activeSpan) this.clearSelection();
  },

  dropMissingItem() {
    const {source, row} = this.item ?? this.previousItem ?? {};
    const isMissing = source === 'points'
      ? !tables.points.hasRow(row)
      : source === 'results' && !videoResults.findRow(row);
    if (isMissing) this.clearSelection();
  },
};

eventBus.on('open', () => selection.clearSelection());
eventBus.on('time', () => selection.dropItemOutsidePlayhead());
eventBus.on('seek', () => selection.dropRangeOutsidePlayhead());
eventBus.on('playback', () => {
  if (viewer.isPlaying && (selection.item || selection.previousItem)) selection.clearSelection();
});
eventBus.on('tables edit results', () => selection.dropMissingItem());
