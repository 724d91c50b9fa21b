// Reads and writes the page's address, which has the form `#/page/subject?query`.

/** The parts of the current address. `page` is empty if it names none. */
export function parseAddress() {
  // `URL` and `decodeURIComponent` throw on what people type, and `URLSearchParams` does not.
  const [path = "", ...search] = location.hash.slice(1).split("?");
  const [, page = "", subject = ""] = path.split("/");
  const decoded = new URLSearchParams(`s=${subject.replace(/[+&]/g, encodeURIComponent)}`).get("s");
  return { page, subject: decoded ?? "", query: new URLSearchParams(search.join("?")) };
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
    hash += `/${encodeURIComponent(subject.toWellFormed())}`;
  }
  const search = new URLSearchParams(query).toString();
  if (search) {
    hash += `?${search}`;
  }
  return hash;
}
