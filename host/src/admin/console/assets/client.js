// Asks the host's routes under /api.

/**
 * Gets a route's JSON. If the host answers with an error, the promise is rejected with its sentence.
 * @template T
 * @param {string} path What follows `api/`.
 * @returns {Promise<T>}
 */
export async function fetchJson(path) {
  // The path is relative to the page, so that the console also works under a proxy's prefix.
  const response = await fetch(new URL(`api/${path}`, location.origin + location.pathname));
  if (!response.ok) {
    throw new Error(await response.text());
  }
  return response.json();
}
