// Synchronizes the tables with the server. An edit is applied optimistically, and stays in the
// outbox and in localStorage (in case of a reload) until the server confirms that it is on disk.

const POLL_INTERVAL_MILLISECONDS = 700;
const REQUEST_TIMEOUT_MILLISECONDS = 20000;
const HTTP_BAD_REQUEST = 400;

/** The pending edits, oldest first. */
const outbox = loadPendingEdits();

const syncStatus = {
  error: '',  // Why the last synchronization failed, if it did.
  notices: [],  // Messages of this tab, such as on an edit that the server rejected.
  requestSync: () => {},  // Ends the wait for the next poll.
};

/** The last response of api/state, without its tables and videos. */
let serverState = {errors: [], notices: []};
/** Every renaming of classes, oldest first, as objects of new names by old ones. */
let classRenames = [];
let editCount = 0;

function loadPendingEdits() {
  const keys = projectStorage.listKeys().filter(key => key.startsWith(STORAGE_KEYS.editPrefix));
  return keys.map(key => projectStorage.getItem(key)).filter(Boolean).map(deserializeEdit);
}

// Ids sort chronologically, and are unique across tabs.
function createEditId() {
  const sequenceNumber = String(editCount++).padStart(9, '0');
  return `${STORAGE_KEYS.editPrefix} ${Date.now()} ${sequenceNumber} ${Math.random()}`;
}

/** Applies an Edit to the page and queues it for the server, without an undo step. */
function saveEdit(edit) {
  const pendingEdit = {...edit, id: createEditId()};
  outbox.push(pendingEdit);
  projectStorage.setItem(pendingEdit.id, serializeEdit(pendingEdit));
  applyEdit(edit);
  eventBus.emit('edit', edit);
  eventBus.emit('sync');
  // Send after the next frame is painted: saving competes with painting for the CPU.
  requestAnimationFrame(() => setTimeout(syncStatus.requestSync));
}

/** Resolves when the outbox is empty or synchronization has failed. */
async function waitForOutbox() {
  while (outbox.length && !syncStatus.error) await waitMilliseconds(20);
}

/** Returns the Set of row objects that pending edits add to a table. */
function getUnsavedRows(tableName) {
  return new Set(outbox.flatMap(edit => edit[tableName]?.add ?? []));
}

function createTimeoutOptions() {
  return {signal: AbortSignal.timeout(REQUEST_TIMEOUT_MILLISECONDS)};
}

async function flushOutbox() {
  while (outbox.length) {
    const body = JSON.stringify(serializeEdit(outbox[0]));
    try {
      const [baseRevision, newRevision] = await postRequest('edit', {}, body, createTimeoutOptions());
      // If another writer came first, the empty revision makes the next poll fetch the tables.
      serverState.revision = baseRevision === serverState.revision ? newRevision : '';
    } catch (error) {
      if (error.status !== HTTP_BAD_REQUEST) throw error;
      syncStatus.notices.push(`A change was taken back. ${error.message}`);
      serverState.revision = '';
    }
    projectStorage.removeItem(outbox.shift().id);
    eventBus.emit('saved');
    eventBus.emit('sync');
  }
}

async function fetchState() {
  const query = {
    revision: serverState.revision ?? '',
    catalog_revision: serverState.catalog_revision ?? '',
  };
  const response = await fetchJson('state', query, createTimeoutOptions());
  const {tables: rowsByTable, videos: videoRows, renames, ...state} = response;
  serverState = state;
  if (videoRows) eventBus.emit('videos', videoRows);
  if (rowsByTable) {
    classRenames = renames;
    for (const name of Object.keys(tables)) tables[name] = new Table(rowsByTable[name]);
    outbox.forEach(applyEdit);
    eventBus.emit('tables');
  }
  eventBus.emit('state');
}

/** Saves and polls forever. Requests are serial, so a stale state never follows a newer edit. */
async function runSyncLoop() {
  while (true) {
    const syncRequested = new Promise(resolve => { syncStatus.requestSync = resolve; });
    let firstError = '';
    for (const runStep of [flushOutbox, fetchState]) {
      try {
        await runStep();
      } catch (error) {
        firstError ||= error.message;
      }
    }
    syncStatus.error = firstError;
    eventBus.emit('sync');
    await Promise.race([syncRequested, waitMilliseconds(POLL_INTERVAL_MILLISECONDS)]);
  }
}

addEventListener('beforeunload', event => {
  if (outbox.length) event.preventDefault();
});
