/**
 * Notifies the page's components of changes. Listeners run in the order of their registration.
 *
 *   state      The server's state was polled.
 *   videos     The video catalog changed. The detail is its rows.
 *   tables     The tables were reloaded from the server.
 *   edit       An edit was applied locally. The detail is the edit.
 *   saved      The server saved or rejected the oldest pending edit.
 *   sync       The outbox or the connection status may have changed.
 *   leave      The viewer is about to switch to another video.
 *   open       The viewer switched to another video.
 *   duration   That video's duration is known.
 *   ready      That video can be played.
 *   playback   Playback started, paused or changed speed.
 *   time       The playhead moved. The detail is its time in seconds.
 *   seek       The user moved the playhead.
 *   selection  The selection, or the suggested interval, changed.
 *   results    The open video's results were loaded.
 *   summary    The model's summary was loaded.
 */
const eventBus = {
  listeners: {},

  /** Registers `listener` for each of the space-separated event `names`. */
  on(names, listener) {
    for (const name of names.split(' ')) {
      this.listeners[name] ??= [];
      this.listeners[name].push(listener);
    }
  },

  /** Calls the listeners of an event with `detail`. */
  emit(name, detail) {
    this.listeners[name]?.forEach(listener => listener(detail));
  },
};
