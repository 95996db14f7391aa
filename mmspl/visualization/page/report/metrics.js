// The metrics that depend on the filters.

/** Update the metrics in the toolbar, the error counts and the recall by length, for `videoIndices`. */
function renderMetrics(videoIndices) {
  const counts = countOutcomes(videoIndices);
  const entries = Object.entries(formatToolbarMetrics(counts, videoIndices));
  $('#filtered-metrics').replaceChildren(...entries.map(([name, value]) =>
    createElement('div', {}, createElement('dt', {}, name), createElement('dd', {}, value))));
  for (const element of $$('[data-count]')) {
    $('.count', element).textContent = formatNumber(counts[element.dataset.count]);
  }
  renderRecallByLength(videoIndices);

  let scope = '';
  if (filters.classIndex >= 0) scope += ` · ${data.labels[filters.classIndex]}`;
  if (videoIndices.length < data.videos.length) scope += ` · ${formatCount(videoIndices.length, 'video')}`;
  for (const element of $$('.scope')) element.textContent = scope;
}

function formatToolbarMetrics(counts, videoIndices) {
  const metrics = {detections: formatNumber(counts.detections)};
  if (data.mode === 'segments') {
    metrics.precision = formatPercent(counts.correct, counts.detections);
    metrics.recall = formatPercent(counts.found, counts.groundTruth);
    metrics['F1 at tIoU 0.5'] = formatPercent(2 * counts.found, counts.detections + counts.groundTruth);
  } else if (data.mode === 'points') {
    metrics['clicks covered'] = formatPercent(counts.found, counts.groundTruth);
    // NaN if any video's duration is unknown.
    const hours = videoIndices.reduce((sum, index) => sum + (data.scoredSeconds[index] ?? NaN), 0) / 3600;
    if (hours) metrics['false alarms an hour'] = (counts.background / hours).toFixed(1);
  }
  return metrics;
}

function renderRecallByLength(videoIndices) {
  const bins = $$('#lengths tr').map(element => ({element, foundCount: 0, totalCount: 0}));
  if (!bins.length) return;
  for (const videoIndex of videoIndices) {
    forEachFilteredRow(groundTruth, videoIndex, row => {
      const bin = bins[groundTruth.lengthBin[row]];
      bin.totalCount++;
      if (getOutcome(groundTruth, row) === 'found') bin.foundCount++;
    });
  }
  for (const {element, foundCount, totalCount} of bins) {
    $('.count', element).textContent = `${formatNumber(foundCount)} of ${formatNumber(totalCount)}`;
    $('.recall', element).textContent = formatPercent(foundCount, totalCount);
    $('.bar span', element).style.width = `${100 * foundCount / (totalCount || 1)}%`;
  }
}
