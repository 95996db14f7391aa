// HTTP client for the server's API. URLs are relative, so they include the page's token.

/** Returns the URL of an API route with its query parameters. */
function buildApiUrl(route, query) {
  return `api/${route}?${new URLSearchParams(query)}`;
}

/**
 * Sends a request and resolves to its successful Response.
 * @param {string} route The path below api/.
 * @param {Object} [query] Query parameters.
 * @param {RequestInit} [options] Options of fetch().
 * @throws {Error} With the server's message and `status`, or without `status` on a network error.
 */
async function sendRequest(route, query, options) {
  let response;
  try {
    response = await fetch(buildApiUrl(route, query), options);
  } catch {
    throw new Error('The connection to mmspl is lost. If it has stopped, run mmspl annotate again.');
  }
  if (!response.ok) {
    throw Object.assign(new Error(await response.text()), {status: response.status});
  }
  return response;
}

/** Resolves to the JSON of a response. Arguments and errors are those of sendRequest(). */
async function fetchJson(route, query, options) {
  const response = await sendRequest(route, query, options);
  return response.json();
}

/** Posts `body` and resolves to the JSON of the response. */
function postRequest(route, query, body, options) {
  return fetchJson(route, query, {method: 'POST', body, ...options});
}

/** Resolves after a delay. */
function waitMilliseconds(milliseconds) {
  return new Promise(resolve => setTimeout(resolve, milliseconds));
}
