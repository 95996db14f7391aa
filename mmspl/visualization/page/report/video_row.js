// One entry of the video list.

const POINT_CONTEXT_SECONDS = 2;

/** The VideoRow that contains the player. */
let playingRow;
/** The page's only player. */
const playerPanel = new PlayerPanel({
  onTimeUpdate: time => playingRow?.timeline.showPlayhead(time),
  onFocusLost: () => playingRow.timeline.canvas.focus({preventScroll: true}),
});

/** The name, counts, timeline and time budget of one video, in `element`. */
class VideoRow {
  /** @param {number} videoIndex An index into `data.videos`. */
  constructor(videoIndex) {
    this.videoIndex = videoIndex;
    this.url = data.urls[videoIndex];
    this.timeline = new Timeline({
      name: data.videos[videoIndex],
      duration: getTimelineDuration(videoIndex),
      reviewed: getVideoSpans(reviewed, videoIndex),
      unobserved: getVideoSpans(unobserved, videoIndex),
      onSelect: this.url ? (event, time) => this.playSelection(event, time) : undefined,
      onDraw: hiddenCount => this.renderCounts(hiddenCount),
    });
    const createLink = (text, onclick, hidden) => createElement('button', {className: 'link', onclick, hidden}, text);
    this.countsElement = createElement('span', {className: 'counts'});
    this.zoomOutButton = createLink('Zoom out', () => this.timeline.setView(0, this.timeline.duration), true);
    this.summaryButton = createLink('Summary', () => this.toggleTimeBudget(), !data.timeBudget);
    this.summaryButton.ariaExpanded = false;
    const header = createElement('div', {className: 'video-header'},
      createElement('h3', {}, data.videos[videoIndex]), this.countsElement, this.zoomOutButton, this.summaryButton);
    this.element = createElement('article', {}, header, this.timeline.element);
  }

  /** Redraw the timeline and the counts under the current filters. */
  render() {
    const bands = [this.createBand(detections, 'detections')];
    if (hasGroundTruth) bands.unshift(this.createBand(groundTruth, data.mode === 'points' ? 'clicks' : 'truth'));
    this.timeline.setBands(bands);
    if (this === playingRow && this.playingEvent) this.renderCaption(bands);
  }

  // The event's outcome depends on the filters, which may also hide it.
  renderCaption(bands) {
    const {band: {name}, row} = this.playingEvent;
    const band = bands.find(band => band.name === name);
    const isShown = band.rows.includes(row) || band.dimmed.includes(row);
    playerPanel.setCaption(band.formatTooltip(row) + (isShown ? '' : '\nHidden by the current filters'));
  }

  createBand(table, name) {
    const rows = [];
    const dimmed = [];
    forEachFilteredRow(table, this.videoIndex, row => {
      if (filters.errorType && getOutcome(table, row) !== filters.errorType) dimmed.push(row);
      else rows.push(row);
    });
    return {
      name,
      shaded: table === groundTruth,
      start: table.start,
      end: table.end,
      rows,
      dimmed,
      getStyle: row => ({
        text: data.labels[table.label[row]],
        color: getThemeColor(table.label[row]),
        hasError: !['correct', 'found'].includes(getOutcome(table, row)),
      }),
      formatTooltip: row => formatEvent(table, row),
    };
  }

  renderCounts(hiddenCount) {
    const counts = countOutcomes([this.videoIndex]);
    const {errorType} = filters;
    const parts = [formatCount(counts.detections, 'detection')];
    if (hasGroundTruth) {
      parts.push(`${formatNumber(counts.found)} of ${formatNumber(counts.groundTruth)} found`);
      if (errorType) parts.push(`${formatOutcome(errorType)}: ${formatNumber(counts[errorType])}`);
      else parts.push(formatCount(counts.errors, 'error'));
    }
    if (hiddenCount) {
      parts.push(`${formatNumber(hiddenCount)} more hidden behind these: zoom in, raise the score or choose a class`);
    }
    const unobservedSeconds = this.timeline.unobserved.reduce((sum, [start, end]) => sum + end - start, 0);
    if (data.outOfDistribution.includes(this.videoIndex)) parts.push('out of distribution: unlike the training data');
    else if (unobservedSeconds) parts.push(`${formatTime(unobservedSeconds, 1)} not observed`);
    if (!this.url && data.urls.some(Boolean)) parts.push('no video to play');
    this.countsElement.textContent = parts.join(' · ');
    this.zoomOutButton.hidden = !this.timeline.isZoomed;
  }

  toggleTimeBudget() {
    const openTable = $('.time-budget', this.element);
    if (openTable) openTable.remove();
    else this.element.append(createTimeBudgetTable(this.videoIndex));
    this.summaryButton.ariaExpanded = !openTable;
  }

  // The player is inserted below the timeline, in the normal flow, so that it covers nothing.
  playSelection(event, time) {
    const track = this.timeline.element;
    const previousTop = track.getBoundingClientRect().top;
    if (playerPanel.element.previousSibling !== track) {
      playerPanel.close();
      track.after(playerPanel.element);
    }
    playingRow = this;
    this.playingEvent = event;
    if (event) {
      const {band, row} = event;
      const margin = band.start[row] === band.end[row] ? POINT_CONTEXT_SECONDS : 0;
      playerPanel.play(this.url, band.start[row] - margin, band.end[row] + margin, band.formatTooltip(row));
    } else {
      playerPanel.play(this.url, time, Infinity, `From ${formatTime(time, 1)}`);
    }
    // Removing the player from a row above shifts this one.
    scrollBy(0, track.getBoundingClientRect().top - previousTop);
    playerPanel.element.scrollIntoView({block: 'nearest'});
    track.scrollIntoView({block: 'nearest'});
  }
}
