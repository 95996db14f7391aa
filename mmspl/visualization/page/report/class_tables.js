// The tables with one row per class.

const COLLAPSED_ROW_COUNT = 20;
const TIME_BUDGET_HEADINGS = {total: 'total s', mean: 'mean s', percent: '% of time', latency: 'latency s'};

/** Add sorting, collapsing and color swatches to a class table of report.html. */
function initializeClassTable(table) {
  const card = table.closest('.card');
  const expandButton = $('.expand', card);
  const rows = $$('tbody tr', table);
  const headings = [...table.rows[0].cells];

  function setCollapsed(isCollapsed) {
    card.classList.toggle('collapsed', isCollapsed);
    expandButton.textContent =
      isCollapsed ? `Show all ${formatNumber(rows.length)} classes` : `Show only ${COLLAPSED_ROW_COUNT}`;
  }

  function applyRowOrder() {
    rows.forEach((row, index) => {
      row.classList.toggle('collapsible', index >= COLLAPSED_ROW_COUNT);
      table.tBodies[0].append(row);
    });
  }

  // Names sort in ascending order first, and numbers in descending order. A missing value is lowest.
  function sortByColumn(column) {
    const heading = headings[column];
    const isAscending = heading.ariaSort ? heading.ariaSort === 'descending' : column === 0;
    for (const other of headings) other.ariaSort = null;
    heading.ariaSort = isAscending ? 'ascending' : 'descending';
    const getText = row => row.cells[column].textContent;
    const getValue = row => getText(row) === '-' ? -1 : Number(getText(row));
    const compareRows = (a, b) => column === 0 ? compareNames(getText(a), getText(b)) : getValue(a) - getValue(b);
    rows.sort((a, b) => isAscending ? compareRows(a, b) : compareRows(b, a));
    applyRowOrder();
  }

  headings.forEach((heading, column) => $('button', heading).addEventListener('click', () => sortByColumn(column)));
  expandButton.hidden = rows.length <= COLLAPSED_ROW_COUNT;
  expandButton.addEventListener('click', () => setCollapsed(!card.classList.contains('collapsed')));
  for (const button of $$('[data-class]', table)) {
    button.prepend(createClassSwatch(Number(button.dataset.class)));
  }
  setCollapsed(true);
  applyRowOrder();
}

/** Create a span with the color swatch and the name of a class. */
function createClassName(classIndex) {
  return createElement('span', {}, createClassSwatch(classIndex), data.labels[classIndex]);
}

/** Create the element with one video's time budget. Classes with a count of 0 are listed below the table. */
function createTimeBudgetTable(videoIndex) {
  if (data.unobservedVideos.includes(videoIndex)) {
    return createElement('p', {className: 'time-budget hint'}, 'No time was observed, so the counts are unknown.');
  }
  const rowByClass = new Map(getVideoRows(timeBudget, videoIndex).map(row => [timeBudget.label[row], row]));
  const classIndices = sortClassIndices(data.labels.keys());
  const headings = ['class', 'count', ...Object.values(TIME_BUDGET_HEADINGS)];
  const header = createElement('tr', {}, ...headings.map(text => createElement('th', {scope: 'col'}, text)));
  const rows = classIndices.filter(index => rowByClass.has(index)).map(index => createTimeBudgetRow(rowByClass.get(index)));
  const table = createElement('table', {className: 'classes'},
    createElement('thead', {}, header), createElement('tbody', {}, ...rows));

  const absentNames = classIndices.filter(index => !rowByClass.has(index)).map(index => data.labels[index]);
  let hint = `${data.scoreFilter}, whatever the slider.`;
  if (absentNames.length) hint += ` Count 0: ${absentNames.join(', ')}.`;
  return createElement('div', {className: 'time-budget'},
    createElement('div', {className: 'scroll', hidden: !rows.length}, table),
    createElement('p', {className: 'hint'}, hint));
}

function createTimeBudgetRow(row) {
  const values = Object.keys(TIME_BUDGET_HEADINGS).map(column => timeBudget[column][row]);
  return createElement('tr', {},
    createElement('th', {scope: 'row'}, createClassName(timeBudget.label[row])),
    createElement('td', {}, formatNumber(timeBudget.count[row])),
    ...values.map(value => createElement('td', {}, Number.isNaN(value) ? '-' : value.toFixed(2))));
}
