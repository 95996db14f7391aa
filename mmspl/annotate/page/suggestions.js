// "Watch next": plays the unreviewed intervals by descending uncertainty, to be fully annotated.

const MIN_SUGGESTION_MARGIN_SECONDS = 1;
const VIDEO_END_TOLERANCE_SECONDS = 0.25;  // A video's features may end this much before it does.

const suggestions = {
  intervals: [],  // Rows of [video, start, end].
  index: 0,

  /** The current interval, or undefined if suggestions are inactive. */
  get interval() { return this.intervals[this.index]; },

  /** Fetches the intervals and shows the first, or skips the current one. */
  async showNextInterval() {
    if (this.interval) {
      this.showInterval(this.intervals, this.index + 1);
      return;
    }
    await waitForOutbox();  // The server omits the intervals that saved edits mark as reviewed.
    const intervals = await fetchJson('suggested-intervals').catch(error => showToast(error.message));
    if (!intervals) return;
    if (intervals.length) {
      this.showInterval(intervals, 0);
    } else if (serverState.extraction.is_running) {
      showToast('The other videos are ranked when their features are done');
    } else {
      showToast('No stretch is left. Train again for more.');
    }
  },

  async showInterval(intervals, index) {
    Object.assign(this, {intervals, index});
    const {interval} = this;
    if (!interval) {
      this.stopSuggestions();
      showToast('That was the last stretch. Train again to use your clicks.');
      return;
    }
    const [video, start, end] = interval;
    const pointCount = tables.points.getRows(video)
      .filter(row => !isNegativeLabel(row[LABEL]) && hasOverlap(row, interval)).length;
    renderText($('#suggestion-banner p'), `Stretch ${index + 1} of ${formatNumber(intervals.length)}, `
      + `${formatTime(start, 0)} to ${formatTime(end, 0)}. The model is unsure here.`
      + (pointCount ? ` It has ${formatCount(pointCount, 'click')} already: add only what is missing.` : ''));
    $('#suggestion-banner').hidden = false;
    selection.clearSelection();
    await viewer.openVideo(video, {start, stopTime: end});
    const margin = Math.max((end - start) / 20, MIN_SUGGESTION_MARGIN_SECONDS);
    if (interval === this.interval) timeline.setView(start - margin, end + margin);
  },

  /** Marks the current interval as reviewed and shows the next. */
  completeInterval() {
    const {intervals, index} = this;
    const [, start, end] = this.interval;
    const reachesVideoEnd = end > viewer.duration - VIDEO_END_TOLERANCE_SECONDS;
    const restoreView = isUndo => this.showInterval(intervals, isUndo ? index : index + 1);
    markReviewed(start, reachesVideoEnd ? viewer.duration : end, restoreView);
    this.showNextInterval();
  },

  /** Discards the intervals and hides the banner. */
  stopSuggestions() {
    Object.assign(this, {intervals: [], index: 0});
    $('#suggestion-banner').hidden = true;
    eventBus.emit('selection');
  },
};

eventBus.on('open', () => {
  if (suggestions.interval && suggestions.interval[VIDEO] !== viewer.videoName) suggestions.stopSuggestions();
});
