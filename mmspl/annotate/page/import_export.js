// The dialogs that import annotations and export results.

const DOWNLOAD_URL_LIFETIME_MILLISECONDS = 60000;

/** Opens the import dialog. */
function openImportDialog() {
  $('#import-error').textContent = '';
  $('#import-dialog').showModal();
}

// The server only parses the file. The page commits the edit, so that it can be undone.
async function submitImportDialog(event) {
  event.preventDefault();
  const fields = event.target.elements;
  const [file] = fields.file.files;
  const query = {name: file.name, intervals: fields.intervals.value, unit: fields.unit.value, fps: fields.fps.value};
  if (fields.reviewed.checked) query.reviewed = true;
  try {
    const [serializedEdit, notes] = await postRequest('import', query, file);
    const edit = deserializeEdit(serializedEdit);
    syncStatus.notices.push(...notes);
    commitEdit(edit, `Imported ${formatCount(edit.points.add.length, 'new click')}`);
    completeClasses();
    renderAlerts();
    $('#import-dialog').close();
  } catch (error) {
    $('#import-error').textContent = error.message;
  }
}

async function loadExportSummary() {
  renderText($('#export-summary'), 'Counting…');
  await waitForOutbox();
  const [rowCount, annotatedCount] = await fetchJson('result-counts');
  renderText($('#export-summary'), `${formatCount(rowCount, 'action')} in `
    + `${formatNumber(serverState.model.video_count)} of ${formatCount(videoInfos.size, 'video')}: `
    + `${formatNumber(annotatedCount)} that you clicked or corrected, and `
    + `${formatNumber(rowCount - annotatedCount)} from the model alone. `
    + `Your own clicks are in ${serverState.project_directory}.`);
}

/** Opens the export dialog. The project must have a model. */
function openExportDialog() {
  $('#export-error').textContent = '';
  $('#export-dialog').showModal();
  loadExportSummary().catch(error => renderText($('#export-summary'), error.message));
}

async function downloadExport({currentTarget: button}) {
  button.disabled = true;
  $('#export-error').textContent = '';
  try {
    await waitForOutbox();
    if (outbox.length) throw new Error('Some changes are not saved yet, and the export would miss them.');
    const response = await sendRequest('download', {name: button.value});
    const url = URL.createObjectURL(await response.blob());
    createElement('a', {href: url, download: button.value}).click();
    setTimeout(() => URL.revokeObjectURL(url), DOWNLOAD_URL_LIFETIME_MILLISECONDS);
  } catch (error) {
    $('#export-error').textContent = error.message;
  }
  button.disabled = false;
  button.focus();
}

$('#import-dialog form').oninput = () => { $('#import-error').textContent = ''; };
$('#import-dialog form').onsubmit = submitImportDialog;
for (const button of $$('#downloads button')) button.onclick = downloadExport;
