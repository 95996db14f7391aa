// Playback of an interval of a video file whose timestamps match the feature extractor's.

/** Controls the element `video`, which the page inserts into the document. */
class Player {
  /**
   * @param {object} callbacks
   * @param {(time: number) => void} callbacks.onTimeUpdate Called for each displayed frame.
   * @param {() => void} callbacks.onError Called if the file cannot be loaded or decoded.
   */
  constructor({onTimeUpdate, onError}) {
    this.onTimeUpdate = onTimeUpdate;
    this.video = createElement('video', {playsInline: true, preload: 'auto'});

    // timeupdate fires about four times per second, too rarely to stop at the end of a short segment.
    const handleFrame = () => {
      this.video.requestVideoFrameCallback?.(handleFrame);
      this.handleTimeUpdate();
    };
    const handleError = () => {
      this.url = undefined;  // The next call of play() reloads the file.
      onError();
    };
    handleFrame();
    this.video.addEventListener('timeupdate', () => this.handleTimeUpdate());
    this.video.addEventListener('seeked', () => {
      if (this.pendingSeekTime !== undefined) this.seek(this.pendingSeekTime);
    });
    this.video.addEventListener('error', handleError);
    this.video.addEventListener('loadedmetadata', () => {
      if (this.video.videoWidth) this.restartInterval();
      else handleError();
    });
  }

  /** The playback position in seconds, or the target of a pending seek. */
  get time() { return this.pendingSeekTime ?? this.video.currentTime; }

  /**
   * Seek to `time`, in seconds. Seeks are serialized: after overlapping seeks, Chromium may
   * display the frame of an earlier one.
   */
  seek(time) {
    this.pendingSeekTime = this.video.seeking ? time : undefined;
    if (!this.video.seeking) this.video.currentTime = time;
  }

  /**
   * Load a video if necessary, and play an interval of it.
   * @param {string} url
   * @param {object} interval
   * @param {number} interval.start Seconds.
   * @param {number} [interval.stopTime] Seconds; by default the end of the video.
   * @param {boolean} [interval.loop] Repeat the interval.
   * @param {boolean} [interval.paused] Only seek to `start`.
   */
  play(url, {start, stopTime = Infinity, loop = false, paused = false}) {
    if (url !== this.url) {
      this.video.src = url;
      this.pendingSeekTime = Math.max(start, 0);  // `time` must not be 0 while the file loads.
    }
    Object.assign(this, {url, start, stopTime, loop, paused});
    if (this.video.readyState) this.restartInterval();
  }

  /** Continue playback from the current position. */
  resume() {
    this.paused = false;
    this.video.play().catch(() => {});  // Rejected if a pause or a load interrupts it.
  }

  /** Pause playback. */
  pause() {
    this.paused = true;
    this.video.pause();
  }

  restartInterval() {
    this.seek(Math.max(this.start, 0));
    if (this.paused) this.video.pause();
    else this.resume();
  }

  handleTimeUpdate() {
    const {readyState, seeking, ended} = this.video;
    if (!readyState) return;
    if (!seeking && (ended || this.time >= this.stopTime)) {
      if (!this.loop) {
        this.stopTime = Infinity;  // The play button continues past the interval.
        this.pause();
      } else if (!this.paused) {
        this.restartInterval();
      }
    }
    this.onTimeUpdate(this.time);
  }
}
