// The video player with its caption.

/**
 * Return a URL of the video in which the browser can seek. Seeking needs range requests, so the
 * file is downloaded whole from a server that ignores them, such as `python -m http.server`.
 * @param {string} url
 * @returns {Promise<string>}
 */
async function resolveSeekableUrl(url) {
  if (!location.protocol.startsWith('http')) return url;
  try {
    const response = await fetch(url, {headers: {Range: 'bytes=0-0'}, cache: 'no-store'});
    return response.status === 200 ? URL.createObjectURL(await response.blob()) : url;
  } catch {
    return url;  // The video element reports the error.
  }
}

/** A closable panel in `element`, which the page inserts below a timeline. */
class PlayerPanel {
  /**
   * @param {object} callbacks
   * @param {(time?: number) => void} callbacks.onTimeUpdate Called for each frame, and with no time on closing.
   * @param {() => void} callbacks.onFocusLost Called on closing, if the panel has the keyboard focus.
   */
  constructor({onTimeUpdate, onFocusLost}) {
    Object.assign(this, {onTimeUpdate, onFocusLost});
    this.player = new Player({
      onTimeUpdate: time => {
        if (!this.element.hidden) onTimeUpdate(time);
      },
      onError: () => this.showError(),
    });
    this.video = Object.assign(this.player.video, {controls: true});
    this.caption = createElement('p', {id: 'caption'});
    this.errorMessage = createElement('p', {id: 'player-error', role: 'alert', hidden: true});
    const closeButton = createElement('button', {ariaLabel: 'Close the player', onclick: () => this.close()}, '×');
    const sidebar = createElement('div', {}, this.caption, this.errorMessage);
    this.element = createElement('aside', {id: 'player', hidden: true}, this.video, sidebar, closeButton);
    addEventListener('keydown', event => {
      if (event.key === 'Escape') this.close();
    });
  }

  /** Whether the panel is visible. */
  get isOpen() { return !this.element.hidden; }

  /** Open the panel with the text `caption`, and play `url` from `start` to `stopTime`, in seconds. */
  async play(url, start, stopTime, caption) {
    if (url !== this.url) {
      this.player.pause();
      this.seekableUrl?.then(URL.revokeObjectURL);
      this.seekableUrl = resolveSeekableUrl(url);
    }
    const request = this.latestRequest = {};
    this.url = url;
    this.setCaption(caption);
    this.errorMessage.hidden = true;
    this.element.hidden = false;
    const seekableUrl = await this.seekableUrl;
    if (request === this.latestRequest && this.isOpen) this.player.play(seekableUrl, {start, stopTime});
  }

  /** Replace the text next to the video. */
  setCaption(text) {
    this.caption.textContent = text;
  }

  /** Pause playback and hide the panel. */
  close() {
    if (this.element.contains(document.activeElement)) this.onFocusLost();
    this.player.pause();
    this.element.hidden = true;
    this.onTimeUpdate();
  }

  showError() {
    this.errorMessage.hidden = false;
    this.errorMessage.textContent = `Cannot play ${decodeURIComponent(this.url)}. It has moved relative ` +
      'to this page, or this browser lacks the H.264 codec.';
  }
}
