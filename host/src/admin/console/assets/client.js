// Asks the host's routes under /api.

/** The host has answered with an error. The message is its sentence, and perhaps further lines with details. */
export class Refusal extends Error {}

/**
 * Gets a route's JSON.
 * @template T
 * @param {string} path What follows `api/`.
 * @param {AbortSignal} signal
 * @returns {Promise<T>}
 */
export async function fetchJson(path, signal) {
  // The path is relative to the page, so that the console also works under a proxy's prefix.
  const response = await fetch(new URL(`api/${path}`, location.origin + location.pathname), { signal });
  if (!response.ok) {
    throw new Refusal((await response.text()) || `The answer has the status ${response.status}.`);
  }
  return response.json();
}

/**
 * The path of a route about an application or a trace.
 * @param {string} route
 * @param {string} subject
 * @param {Record<string, string> | URLSearchParams} query
 */
export function pathOf(route, subject, query = {}) {
  return `${route}/${encodeURIComponent(subject)}?${new URLSearchParams(query)}`;
}
