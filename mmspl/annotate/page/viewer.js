// The open video: loading, playback, frame stepping and reaction time compensation.

const PLAYBACK_SPEEDS = [0.25, 0.5, 1, 1.5, 2, 4, 8];
const DEFAULT_REACTION_SECONDS = 0.25;
// A key this soon after playback stopped by itself is a reaction to what was playing.
const LATE_REACTION_SECONDS = 1;
const FRAME_OFFSET_SECONDS = 0.002;  // From a frame's start, to survive rounding to milliseconds.
const FRAME_PREFETCH_SECONDS = 4;
const PLAYBACK_RETRY_MILLISECONDS = 3000;  // A second error within this time is final.

class Viewer {
  constructor() {
    this.player = new Player({
      onTimeUpdate: time => {
        if (this.isPlaying) this.lastPlayingTimestamp = performance.now();
        if (this.isReady) eventBus.emit('time', time);
      },
      onError: () => this.handlePlaybackError(),
    });
    this.video = this.player.video;
    this.videoName = undefined;
    this.duration = undefined;  // Seconds; undefined until the server has measured it.
    this.isOpen = false;  // Whether the player has this video's URL.
    this.initialTime = undefined;  // The playhead's time until the video is ready.
    this.playbackStartTime = undefined;  // Where playback last started or seeked.
    this.lastPlayingTimestamp = -Infinity;  // Reset when the user pauses or seeks.
    this.presentedTime = undefined;  // The start of the last frame that playback displayed.
    this.pauseTime = undefined;  // Where the last pause left the playhead.
    this.frameTimes = [];  // Start times of the frames around the playhead.
    this.stepQueue = Promise.resolve();
    this.openRequestId = 0;  // Increases, so that a superseded openVideo() call stops.
    this.lastErrorTimestamp = -Infinity;

    $('#stage').prepend(this.video);
    for (const type of ['play', 'pause', 'emptied']) {
      this.video.addEventListener(type, () => eventBus.emit('playback'));
    }
    const handleFrame = (_, frame) => {
      this.video.requestVideoFrameCallback?.(handleFrame);
      if (frame) this.recordPresentedFrame(frame.mediaTime);
    };
    handleFrame();
    this.video.addEventListener('pause', () => this.seekToPresentedFrame());
  }

  get isReady() { return this.isOpen && this.video.readyState > 0; }
  get isPlaying() { return this.isReady && !this.video.paused; }
  get time() { return this.isReady ? this.player.time : this.initialTime; }
  get speed() { return this.video.defaultPlaybackRate; }

  set speed(speed) {
    this.video.playbackRate = speed;
    this.video.defaultPlaybackRate = speed;
    eventBus.emit('playback');
  }

  get reactionSeconds() {
    return projectStorage.getItem(STORAGE_KEYS.reactionTime) ?? DEFAULT_REACTION_SECONDS;
  }

  /**
   * Opens a video, after the server has transcoded it if browsers cannot play it.
   * @param {string} name
   * @param {Object} playOptions The options of Player.play().
   */
  async openVideo(name, playOptions) {
    const requestId = ++this.openRequestId;
    if (name !== this.videoName || !this.isOpen) {
      eventBus.emit('leave');
      this.videoName = name;
      this.initialTime = playOptions.start;
      this.isOpen = false;
      this.duration = undefined;
      this.frameTimes = [];
      this.pause();
      this.setOverlayText(' ');  // Not empty, so that the overlay hides the previous video.
      eventBus.emit('open');
      if (!await this.waitUntilPlayable(requestId)) return;
    }
    this.isOpen = true;
    this.resetPlaybackStart(playOptions.start);
    this.player.play(buildApiUrl('video', {video: name}), playOptions);
    this.setOverlayText('');
    eventBus.emit('ready');
  }

  /** Resolves when the video that openVideo() opened can seek, or has failed to load. */
  async waitUntilReady() {
    while (this.isOpen && !this.isReady) await waitMilliseconds(20);
  }

  // Polls the server. Resolves to false if it rejects the video or the request is superseded.
  async waitUntilPlayable(requestId) {
    for (let attempt = 1; requestId === this.openRequestId; attempt++) {
      const status = await postRequest('prepare', {video: this.videoName}).catch(error => ({error}));
      if (requestId !== this.openRequestId) break;
      if (status.error) {
        this.setOverlayText(status.error.message);
        if (status.error.status) break;  // Only network errors are retried.
      } else {
        if (!this.duration) {
          this.duration = status.duration;
          eventBus.emit('duration');
        }
        if (status.is_ready) return true;
        if (status.progress) {
          const percentage = Math.floor(100 * status.progress);
          this.setOverlayText(`Making a copy that browsers can play: ${percentage}%. Your file is not changed.`);
        }
      }
      await waitMilliseconds(Math.min(20 * attempt, 400));
    }
    return false;
  }

  // Reopens the video once: a restarted server has to prepare it again.
  handlePlaybackError() {
    if (!this.isOpen) return;
    const isRepeated = Date.now() - this.lastErrorTimestamp < PLAYBACK_RETRY_MILLISECONDS;
    this.lastErrorTimestamp = Date.now();
    this.isOpen = false;
    if (isRepeated) {
      this.setOverlayText('This browser cannot play the video. It is damaged, or the browser lacks the H.264 codec.');
    } else {
      this.openVideo(this.videoName, {start: this.video.currentTime || this.player.start, paused: true});
    }
  }

  setOverlayText(text) {
    $('#overlay').textContent = text;
  }

  /** Pauses or resumes playback. */
  togglePlayback() {
    if (!this.isReady) return;
    if (this.isPlaying) {
      this.pause();
    } else {
      this.resetPlaybackStart(this.video.ended ? 0 : this.time);
      this.player.resume();
    }
  }

  /** Pauses on the user's behalf. */
  pause() {
    this.player.pause();
    this.lastPlayingTimestamp = -Infinity;
  }

  resetPlaybackStart(time) {
    this.playbackStartTime = time;
    this.lastPlayingTimestamp = -Infinity;
    this.presentedTime = undefined;
  }

  // The last frame of playback may be reported after the pause, and even after the pause event.
  recordPresentedFrame(frameTime) {
    if (this.isPlaying || this.presentedTime !== undefined) {
      if (!this.video.seeking) this.presentedTime = frameTime;
    } else if (Math.abs(this.time - this.pauseTime) < 0.001 && frameTime > this.time) {
      this.presentedTime = frameTime;
      this.seekToPresentedFrame();
    }
  }

  // After a pause, currentTime may lie in the frame before the displayed one. A seek aligns them.
  seekToPresentedFrame() {
    if (this.presentedTime === undefined || this.isPlaying || this.video.ended) return;
    this.pauseTime = roundToMilliseconds(Math.max(this.time, this.presentedTime + FRAME_OFFSET_SECONDS));
    this.player.seek(this.pauseTime);
    this.presentedTime = undefined;
  }

  /** Mutes or unmutes the sound. */
  toggleSound() {
    this.video.muted = !this.video.muted;
    showToast(this.video.muted ? 'Sound off' : 'Sound on');
  }

  /** Moves the playhead to `time` in seconds, clamped to the video. */
  seek(time) {
    if (!this.isReady) return;
    this.resetPlaybackStart(Math.min(Math.max(time, 0), this.duration));
    this.player.seek(this.playbackStartTime);
    eventBus.emit('time', this.time);
    eventBus.emit('seek');
  }

  /** Selects the next faster (1) or slower (-1) speed. */
  changeSpeed(direction) {
    this.speed = PLAYBACK_SPEEDS[PLAYBACK_SPEEDS.indexOf(this.speed) + direction] ?? this.speed;
    showToast(`${this.speed}×`);
  }

  /** Pauses, and queues a step to the next (1) or previous (-1) frame. */
  stepFrame(direction) {
    this.pause();
    this.stepQueue = this.stepQueue
      .then(() => this.seekToAdjacentFrame(direction))
      .catch(error => showToast(error.message));
  }

  findFrameIndex() {
    return this.frameTimes.findLastIndex(start => start <= this.time + 1e-4);
  }

  // Uses the frames' timestamps, because the frame rate may be variable.
  async seekToAdjacentFrame(direction) {
    if (!this.isReady) return;
    const {videoName, time} = this;
    const cachedIndex = this.findFrameIndex();
    if (cachedIndex < 1 || cachedIndex > this.frameTimes.length - 3) {
      const query = {video: videoName, start: time - FRAME_PREFETCH_SECONDS, end: time + FRAME_PREFETCH_SECONDS};
      const frameTimes = await fetchJson('frames', query);
      if (videoName !== this.videoName) return;
      this.frameTimes = frameTimes;
    }
    const targetIndex = Math.max(this.findFrameIndex() + direction, 0);
    const start = this.frameTimes[targetIndex];
    if (start === undefined) return;
    const end = this.frameTimes[targetIndex + 1] ?? start + 0.02;
    // Seek slightly into the frame, so that rounding cannot display the previous one.
    this.seek(start + Math.min((end - start) / 2, 0.01));
  }

  // Returns the seconds of playback between what the user reacted to and the playhead.
  getEventDelay({timeStamp}) {
    if (this.isPlaying) return this.reactionSeconds + (performance.now() - timeStamp) / 1000;
    const stoppedSeconds = (timeStamp - this.lastPlayingTimestamp) / 1000;
    if (stoppedSeconds > LATE_REACTION_SECONDS) return 0;
    // However slow the reaction was, its cause came before the stop.
    return Math.max(this.reactionSeconds - stoppedSeconds, this.reactionSeconds / 2);
  }

  /**
   * Returns the video time that an input event refers to. During playback, and just after its end,
   * this is the playhead minus the reaction time, but not before playback started.
   */
  getEventTime(event) {
    const delay = this.getEventDelay(event);
    const earliestTime = Math.min(this.playbackStartTime ?? 0, this.time);
    const time = Math.max(this.time - delay * this.speed, earliestTime);
    return roundToMilliseconds(Math.min(time, this.duration));
  }
}

const viewer = new Viewer();

$('#speed').append(...PLAYBACK_SPEEDS.map(
  speed => createElement('option', {value: speed, selected: speed === 1}, `${speed}×`)));
$('#speed').onchange = ({target}) => {
  viewer.speed = Number(target.value);
  target.blur();
};
$('#scrub').oninput = ({target}) => viewer.seek(target.valueAsNumber);
$('#scrub').onpointerup = ({target}) => target.blur();
$('#reaction').value = viewer.reactionSeconds;
$('#reaction').onchange = ({target}) => {
  if (target.value && target.reportValidity()) {
    projectStorage.setItem(STORAGE_KEYS.reactionTime, target.valueAsNumber);
  }
};
viewer.video.onclick = () => viewer.togglePlayback();

eventBus.on('playback', () => {
  $('#play').firstChild.data = viewer.isPlaying ? 'Pause' : 'Play';
  $('#speed').value = viewer.speed;
});
eventBus.on('open duration time', () => {
  Object.assign($('#scrub'), {max: viewer.duration ?? 1, value: viewer.time});
  $('#time').textContent = `${formatTime(viewer.time, 2)} / ${formatTime(viewer.duration ?? 0, 0)}`;
});
