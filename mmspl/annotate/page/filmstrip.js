// The thumbnails above the timeline. They load serially, so that saving never queues behind them.

const MAX_CACHED_THUMBNAILS = 600;
const MAX_THUMBNAIL_OFFSET_SECONDS = 5;  // How much earlier than requested a thumbnail may be.
const THUMBNAIL_RETRY_MILLISECONDS = 5000;

class Filmstrip {
  /**
   * @param {HTMLCanvasElement} canvas As wide as the timeline without its gutter.
   * @param {Timeline} timeline
   */
  constructor(canvas, timeline) {
    this.canvas = canvas;
    this.timeline = timeline;
    this.imagesByUrl = new Map();
    this.aspectRatio = 4 / 3;
    this.isLoading = false;
    this.viewKey = undefined;
    canvas.onclick = event => viewer.seek(timeline.xToTime(event.offsetX + GUTTER_WIDTH));
  }

  // Tiles lie on a grid of 2^n seconds, so that panning and zooming mostly hit the cache.
  getVisibleTiles() {
    const {viewStart, viewEnd, width, duration} = this.timeline;
    const thumbnailWidth = this.canvas.clientHeight * this.aspectRatio;
    const thumbnailSeconds = thumbnailWidth * (viewEnd - viewStart) / (width - GUTTER_WIDTH);
    const tileSeconds = 2 ** Math.floor(Math.log2(thumbnailSeconds));
    const firstIndex = Math.floor(viewStart / tileSeconds);
    const tileCount = Math.ceil(viewEnd / tileSeconds) - firstIndex;
    return Array.from({length: tileCount}, (_, index) => {
      const start = (firstIndex + index) * tileSeconds;
      const time = Math.min(start + tileSeconds / 2, duration);
      const earliest = Math.max(start, time - MAX_THUMBNAIL_OFFSET_SECONDS);
      const url = buildApiUrl('thumbnail', {video: viewer.videoName, time, earliest});
      return {start, end: start + tileSeconds, url};
    });
  }

  /** Redraws if the timeline's view changed. Most of its redraws are for edits, which keep it. */
  drawIfViewChanged() {
    const {viewStart, viewEnd, width} = this.timeline;
    const viewKey = JSON.stringify([viewer.videoName, viewStart, viewEnd, width]);
    if (viewKey !== this.viewKey) this.draw();
    this.viewKey = viewKey;
  }

  /** Draws the cached thumbnails, and starts to load the first missing one. */
  draw() {
    const {canvas, timeline} = this;
    const height = canvas.clientHeight;
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = height * devicePixelRatio;
    if (!viewer.isOpen) return;
    const context = canvas.getContext('2d');
    context.scale(devicePixelRatio, devicePixelRatio);
    for (const {start, end, url} of this.getVisibleTiles()) {
      const image = this.imagesByUrl.get(url);
      if (!image) this.loadThumbnail(url);
      if (!image?.naturalWidth) continue;
      const left = timeline.timeToX(start) - GUTTER_WIDTH;
      const width = timeline.timeToX(end) - timeline.timeToX(start) - 1;
      const cropWidth = Math.min(image.height * width / height, image.width);
      const cropLeft = (image.width - cropWidth) / 2;
      context.drawImage(image, cropLeft, 0, cropWidth, image.height, left, 0, width, height);
    }
  }

  async loadThumbnail(url) {
    if (this.isLoading) return;
    this.isLoading = true;
    const image = createElement('img', {src: url});
    try {
      await image.decode();
      this.aspectRatio = image.width / image.height;
    } catch {
      setTimeout(() => this.imagesByUrl.delete(url), THUMBNAIL_RETRY_MILLISECONDS);
    }
    if (this.imagesByUrl.size >= MAX_CACHED_THUMBNAILS) {
      const [oldestUrl] = this.imagesByUrl.keys();
      this.imagesByUrl.delete(oldestUrl);
    }
    this.imagesByUrl.set(url, image);
    this.isLoading = false;
    this.draw();
  }
}
