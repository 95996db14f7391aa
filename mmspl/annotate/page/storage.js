// This project's entries in localStorage. The keys and values are a stored format: pending edits
// from an earlier release must still load.

const STORAGE_KEYS = {
  lastPosition: 'place',  // [video, seconds]
  positionPrefix: 'position ',  // Seconds, under this followed by a video's name.
  reactionTime: 'reaction',  // Seconds.
  editPrefix: 'edit',  // Each pending edit is stored under its id, which starts with this.
};

/** Returns the result of `action`, or undefined if it throws: storage may be full or disabled. */
function ignoreStorageErrors(action) {
  try {
    return action();
  } catch {
    return undefined;
  }
}

/** JSON values by key, namespaced by the first characters of the project's token. */
const projectStorage = {
  prefix: `mmspl${location.pathname.slice(0, 7)}/`,

  getItem(key) {
    return ignoreStorageErrors(() => JSON.parse(localStorage[this.prefix + key]));
  },

  setItem(key, value) {
    ignoreStorageErrors(() => localStorage.setItem(this.prefix + key, JSON.stringify(value)));
  },

  removeItem(key) {
    ignoreStorageErrors(() => localStorage.removeItem(this.prefix + key));
  },

  /** Returns the sorted keys, without the prefix. */
  listKeys() {
    const allKeys = ignoreStorageErrors(() => Object.keys(localStorage)) ?? [];
    const projectKeys = allKeys.filter(key => key.startsWith(this.prefix));
    return projectKeys.map(key => key.slice(this.prefix.length)).sort();
  },
};
