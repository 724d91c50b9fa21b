// Reads and writes the page's address, which has the form `#/page/subject?query`.

/** The parts of the current address. `page` is empty if it names none. */
export function parseAddress() {
  const { pathname, searchParams } = new URL(location.hash.slice(1), location.origin);
  const [, page = "", subject = ""] = pathname.split("/");
  return { page, subject: decodeURIComponent(subject), query: searchParams };
}

/**
 * The address of a page, for a link.
 * @param {string} page
 * @param {string} subject
 * @param {Record<string, string>} query
 */
export function address(page, subject = "", query = {}) {
  let hash = `#/${page}`;
  if (subject) {
    hash += `/${encodeURIComponent(subject)}`;
  }
  const search = new URLSearchParams(query).toString();
  if (search) {
    hash += `?${search}`;
  }
  return hash;
}
