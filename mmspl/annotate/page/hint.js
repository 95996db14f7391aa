// The line below the timeline, which says what the keys do to the selection.

// Returns a list of strings and {key} objects.
function getHint() {
  const {item, range, previousItem} = selection;
  const boundaryKeys = [{key: '['}, '\u00a0', {key: ']'}];
  if (item?.source === 'results') {
    return ['A class key relabels it. Drag an end, or press ', ...boundaryKeys, '.'];
  }
  if (item?.source === 'points') {
    return [
      `${formatItem(item)}: a class key relabels it, `,
      {key: 'Shift M'}, ' moves it to the playhead, ', {key: 'Del'}, ' deletes it',
    ];
  }
  if (item) {
    return [`Done ${formatRowTimes(item.row)}: `, ...boundaryKeys, ' move its ends here, ', {key: 'Del'}, ' takes it back'];
  }
  if (selection.resizableItem) {
    return [...boundaryKeys, ` move an end of ${formatItem(previousItem)} here, `, {key: 'Esc'}, ' lets it go'];
  }
  if (range?.end !== undefined) {
    return [
      'This stretch: a class key makes it one whole action, ',
      {key: '0'}, ' says that nothing is in it, ', {key: 'Esc'}, ' drops it',
    ];
  }
  if (range) return [{key: ']'}, ' ends the stretch, ', {key: 'Esc'}, ' drops it'];
  if (serverState.model) {
    return ['Press a class key during an action, or choose a result to correct it: ', {key: ','}, ' ', {key: '.'}];
  }
  return [
    'Press a class key once during each action. ',
    {key: '←'}, ' ', {key: '→'}, ' frames, ',
    {key: '↑'}, ' ', {key: '↓'}, ' speed, ',
    {key: ','}, ' ', {key: '.'}, ' choose a click, ',
    ...boundaryKeys, ' a stretch',
  ];
}

function renderHint() {
  const hint = getHint();
  renderIfChanged($('#hint'), hint, () => hint.map(
    part => typeof part === 'string' ? part : createElement('kbd', {}, part.key)));
  renderText($('#mark-reviewed span'), selection.range ? 'Stretch done' : 'Video done');
  $('#corrections').hidden = selection.item?.source !== 'results';
  $('#accept-visible').hidden = !serverState.model || !$('#corrections').hidden;
}

eventBus.on('selection seek state', renderHint);
