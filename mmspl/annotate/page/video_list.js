// The list of videos with their review progress, and navigation between them.

const VIDEO_ROW_HEIGHT = 54;  // Pixels; as in annotate.css.
const OVERSCAN_ROW_COUNT = 5;

/** {duration, error} by video name, in natural order. Each is null while unknown or absent. */
let videoInfos = new Map();
/** The names that match the filter. */
let filteredVideoNames = [];
let videoListScrollTop = 0;  // Cached, because reading it from the element forces a layout.
const videoButtons = new Map();

/** Opens a video paused at `start` seconds; by default, where the user left off. */
function navigateToVideo(name, start = getResumeTime(name)) {
  viewer.openVideo(name, {start, paused: true});
}

// Returns the stored position, or else the end of a partly reviewed video's leading interval.
function getResumeTime(name) {
  if (name === viewer.videoName) return viewer.time;
  const [lastVideo, lastTime] = projectStorage.getItem(STORAGE_KEYS.lastPosition) ?? [];
  const time = name === lastVideo ? lastTime : projectStorage.getItem(STORAGE_KEYS.positionPrefix + name);
  if (time) return time;
  const [firstInterval] = getReviewedIntervals(name);
  return firstInterval?.[START] === 0 && !isFullyReviewed(name) ? firstInterval[END] : 0;
}

function storePosition() {
  const {videoName, time} = viewer;
  if (!videoName) return;
  projectStorage.setItem(STORAGE_KEYS.lastPosition, [videoName, time]);
  projectStorage.setItem(STORAGE_KEYS.positionPrefix + videoName, time);
}

function getReviewedFraction(name) {
  const reviewedSeconds = getReviewedIntervals(name).reduce((sum, [, start, end]) => sum + end - start, 0);
  return reviewedSeconds / (videoInfos.get(name)?.duration ?? Infinity);
}

function isFullyReviewed(name) {
  return getReviewedFraction(name) > 0.9999;
}

/** Opens the next (1) or previous (-1) video of the filtered list. */
function navigateToAdjacentVideo(direction) {
  const name = filteredVideoNames[filteredVideoNames.indexOf(viewer.videoName) + direction];
  if (name) navigateToVideo(name);
}

// While a video's duration is unknown, any reviewed interval may cover all of it.
function needsReview(name) {
  const {duration, error} = videoInfos.get(name);
  if (error) return false;
  return duration ? !isFullyReviewed(name) : !getReviewedIntervals(name).length;
}

/** Returns the name of the next video that needs review, wrapping around, or undefined. */
function findNextUnreviewedVideo() {
  const nextIndex = filteredVideoNames.indexOf(viewer.videoName) + 1;
  const candidates = [...filteredVideoNames.slice(nextIndex), ...filteredVideoNames.slice(0, nextIndex)];
  return candidates.find(needsReview);
}

function formatVideoStatus(name) {
  const {duration, error} = videoInfos.get(name);
  if (error) return '⚠ cannot be used';
  const parts = [];
  if (modelSummary?.out_of_distribution_videos.includes(name)) parts.push('⚠ unlike the others');
  if (isFullyReviewed(name)) parts.push('✓ done');
  else if (duration) parts.push(formatTime(duration, 0));
  const pointCount = tables.points.getRows(name).filter(row => !isNegativeLabel(row[LABEL])).length;
  if (pointCount) parts.push(formatCount(pointCount, 'click'));
  return parts.join(' · ') || '…';
}

// Returns the video's button, which is created on first use.
function renderVideoButton(name) {
  if (!videoButtons.has(name)) {
    videoButtons.set(name, createElement('button', {tabIndex: -1, onclick: () => navigateToVideo(name)}));
  }
  const button = videoButtons.get(name);
  const {error} = videoInfos.get(name);
  const status = formatVideoStatus(name);
  const reviewedFraction = getReviewedFraction(name);
  const isCurrent = name === viewer.videoName;
  renderIfChanged(button, [status, reviewedFraction, isCurrent], () => {
    Object.assign(button, {className: error ? 'unusable' : '', title: error ?? name, ariaCurrent: isCurrent});
    button.style.setProperty('--reviewed-percentage', `${100 * reviewedFraction}%`);
    return [createElement('b', {}, name), createElement('small', {}, status), createElement('i')];
  });
  return button;
}

// The list is virtualized: a thousand buttons in the DOM would slow down every frame.
function renderVideoList() {
  const firstIndex = Math.max(Math.floor(videoListScrollTop / VIDEO_ROW_HEIGHT) - OVERSCAN_ROW_COUNT, 0);
  const rowCount = Math.ceil(screen.height / VIDEO_ROW_HEIGHT) + 2 * OVERSCAN_ROW_COUNT;
  const names = filteredVideoNames.slice(firstIndex, firstIndex + rowCount);
  const buttons = names.map(renderVideoButton);
  const container = $('#videos div');
  container.style.height = `${filteredVideoNames.length * VIDEO_ROW_HEIGHT}px`;
  container.style.paddingTop = `${firstIndex * VIDEO_ROW_HEIGHT}px`;
  renderIfChanged(container, names, () => buttons);

  const reviewedCount = [...tables.reviewed.groups.keys()].filter(isFullyReviewed).length;
  renderText($('#progress'), `${formatNumber(reviewedCount)} of ${formatNumber(videoInfos.size)} done`);
}

function filterVideos() {
  const query = $('#filter').value.toLowerCase();
  filteredVideoNames = [...videoInfos.keys()].filter(name => name.toLowerCase().includes(query));
  const lastRowTop = Math.max(filteredVideoNames.length - 1, 0) * VIDEO_ROW_HEIGHT;
  videoListScrollTop = Math.min(videoListScrollTop, lastRowTop);
  renderVideoList();
}

function setVideos(rows) {
  rows.sort(([firstName], [secondName]) => compareNames(firstName, secondName));
  videoInfos = new Map(rows.map(([name, duration, error]) => [name, {duration, error}]));
  filterVideos();
}

// Shows the open video's name in the titles, and scrolls its button into view.
function revealOpenVideo() {
  $('#title').textContent = viewer.videoName;
  document.title = `${viewer.videoName} · mmspl`;
  const index = filteredVideoNames.indexOf(viewer.videoName);
  if (index >= 0) {
    const list = $('#videos');
    const rowTop = index * VIDEO_ROW_HEIGHT;
    const minScrollTop = rowTop + VIDEO_ROW_HEIGHT - list.clientHeight;
    videoListScrollTop = Math.min(Math.max(videoListScrollTop, minScrollTop), rowTop);
    list.scrollTop = videoListScrollTop;
  }
  renderVideoList();
}

function prefetchNextVideo() {
  const video = findNextUnreviewedVideo();
  // An error is reported when the video is opened.
  if (video) postRequest('prepare', {video, prefetch: true}).catch(() => {});
}

$('#videos').onscroll = ({target}) => {
  videoListScrollTop = target.scrollTop;
  renderVideoList();
};
$('#filter').oninput = filterVideos;
$('#filter').onkeydown = ({key, target}) => {
  if (key === 'Enter' && filteredVideoNames.length) navigateToVideo(filteredVideoNames[0]);
  if (key === 'Escape') {
    target.value = '';
    filterVideos();
    revealOpenVideo();
  }
  if (key === 'Enter' || key === 'Escape') target.blur();
};
addEventListener('pagehide', storePosition);

eventBus.on('videos', setVideos);
eventBus.on('leave', storePosition);
eventBus.on('tables edit summary', renderVideoList);
eventBus.on('open', revealOpenVideo);
eventBus.on('ready', prefetchNextVideo);
