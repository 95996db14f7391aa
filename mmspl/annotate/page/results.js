// The page's copy of the results: the model's detections, overridden by the annotations. The server
// merges them, so the timeline shows exactly what the exports hold.

/** Returns whether a row of the results has no annotation. */
function isUnchecked(result) {
  return result[SOURCE] === 'model';
}

/** A response of the server that is reloaded, with one request at a time, when its key changes. */
class RemoteValue {
  /**
   * @param {function(): Array} getKey Everything that the value depends on.
   * @param {function(): Promise} fetchValue
   * @param {function(*)} onLoad Receives a value that is still current.
   */
  constructor(getKey, fetchValue, onLoad) {
    Object.assign(this, {getKey: () => JSON.stringify(getKey()), fetchValue, onLoad});
    this.loadedKey = undefined;
    this.pendingLoad = undefined;
  }

  /** Resolves when the value is current, or has failed to load. The next call then retries. */
  loadIfStale() {
    this.pendingLoad ??= this.loadUntilCurrent().catch(() => {}).finally(() => { this.pendingLoad = undefined; });
    return this.pendingLoad;
  }

  async loadUntilCurrent() {
    while (!outbox.length && this.loadedKey !== this.getKey()) {
      const key = this.getKey();
      const value = await this.fetchValue();
      if (outbox.length || key !== this.getKey()) continue;
      this.loadedKey = key;
      this.onLoad(value);
    }
  }
}

/** The results of the open video. */
const videoResults = {
  /** The server's rows other than annotated segments. */
  estimatedRows: [],
  /** [start, end] pairs in which there is no usable input, such as lost tracking. */
  invalidIntervals: [],
  isOutOfDistribution: false,

  remoteValue: new RemoteValue(
    () => [viewer.videoName, serverState.model?.version, serverState.revision, serverState.extraction.completed_count],
    () => fetchJson('video-results', {video: viewer.videoName}),
    response => videoResults.setResponse(response)),

  /** Returns the rows, with the annotated segments of pending edits too. */
  getRows() {
    if (!serverState.model) return [];
    const segments = tables.points.getRows(viewer.videoName).filter(isAnnotatedSegment);
    return [...segments.map(row => [...row, 1, 'segment']), ...this.estimatedRows];
  },

  /** Returns the row with the video, times and label of `row`, or undefined. */
  findRow(row) {
    return this.getRows().find(result => isSameRow(result, row));
  },

  loadIfStale() {
    return viewer.videoName && this.remoteValue.loadIfStale();
  },

  setResponse({rows = [], invalid_intervals: invalidIntervals = [], is_out_of_distribution: isOutOfDistribution}) {
    const estimatedRows = rows.map(row => [viewer.videoName, ...row]).filter(row => row[SOURCE] !== 'segment');
    Object.assign(this, {estimatedRows, invalidIntervals, isOutOfDistribution});
    eventBus.emit('results');
  },

  // Hides the rows that an edit replaces, so that none is corrected twice before the server answers.
  removeOverriddenRows({points}) {
    const intervals = (points?.add ?? []).filter(row => row[VIDEO] === viewer.videoName && isInterval(row));
    this.estimatedRows = this.estimatedRows.filter(
      result => !intervals.some(row => isSameAction(row, result) || isContradiction(row, result)));
    this.remoteValue.loadedKey = undefined;
  },
};

eventBus.on('open', () => {
  videoResults.remoteValue.loadedKey = undefined;
  videoResults.setResponse({});
});
eventBus.on('edit', edit => videoResults.removeOverriddenRows(edit));
eventBus.on('open state', () => videoResults.loadIfStale());
