// Follows the address, and keeps the page fresh for as long as it is looked at.

/** @import { Overview, View } from "./api.js" */
import { applications, cluster } from "./applications.js";
import { address, empty, morph } from "./dom.js";
import { ask, deadLetters, logs, traces } from "./records.js";

/** @type {Record<string, (view: View) => Element[] | Promise<Element[]>>} */
const PAGES = { applications, traces, logs, "dead-letters": deadLetters, cluster };
/** These read from Kafka, so they do it less often. */
const SLOW_PAGES = ["traces", "dead-letters"];

/** @param {string} selector */
const find = (selector) => /** @type {HTMLElement} */ (document.querySelector(selector));
const [main, trouble, pause, search] = [find("main"), find("#trouble"), find("#pause"), find("#find input")];

/** The last few, which rates are taken over. @type {Overview[]} */
let overviews = [];
let [turn, timer] = [0, 0];

function place() {
  const { pathname, searchParams } = new URL(location.hash.slice(1), location.origin);
  const [, name = "", subject = ""] = pathname.split("/");
  return {
    page: Object.hasOwn(PAGES, name) ? name : "applications",
    subject: decodeURIComponent(subject),
    query: searchParams,
  };
}

/** @param {string} text */
function warn(text) {
  trouble.hidden = !text;
  morph(trouble, [new Text(text)]);
}

/** @param {boolean} isNewPage */
async function draw(isNewPage) {
  const own = ++turn;
  clearTimeout(timer);
  const { page, subject, query } = place();
  try {
    /** @type {Overview} */
    const overview = await ask("overview");
    overviews = [...overviews.slice(-5), overview];
    const view = { overview, earlier: overviews[0] ?? overview, subject, query };
    const content = await Promise.resolve(PAGES[page]?.(view)).catch((error) => [
      empty("This cannot be shown", error.message),
    ]);
    if (own !== turn) return;
    warn(overview.isConnected ? "" : "This instance does not hear from Kafka. The log says why.");
    if (isNewPage) main.replaceChildren();
    morph(main, content ?? []);
    for (const link of document.querySelectorAll("nav a"))
      link.ariaCurrent = link.getAttribute("href") === `#/${page}` ? "page" : null;
    document.title = `${main.querySelector("h1")?.textContent ?? page} · weir`;
  } catch {
    warn("weir does not answer. This is what it last showed.");
  }
  if (own === turn) timer = window.setTimeout(refresh, SLOW_PAGES.includes(page) ? 4000 : 1000);
}

/** A row must not turn into another while the keyboard is on it or its text is selected. */
function refresh() {
  const isInUse =
    place().page !== "applications" && (main.querySelector("td :focus") !== null || getSelection()?.type === "Range");
  if (document.hidden || pause.ariaPressed === "true" || isInUse) timer = window.setTimeout(refresh, 500);
  else draw(false);
}

addEventListener("hashchange", () => {
  main.focus({ preventScroll: true });
  scrollTo(0, 0);
  draw(true);
});

main.addEventListener("input", ({ target }) => {
  if (!(target instanceof HTMLInputElement || target instanceof HTMLSelectElement)) return;
  const { page, subject, query } = place();
  history.replaceState(null, "", address(page, subject, { ...Object.fromEntries(query), [target.name]: target.value }));
  draw(false);
});

find("#find").addEventListener("submit", (event) => {
  event.preventDefault();
  location.hash = address("traces", /** @type {HTMLInputElement} */ (search).value.trim());
});

addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target instanceof HTMLInputElement) return;
  event.preventDefault();
  search.focus();
});

pause.addEventListener("click", () => {
  pause.ariaPressed = String(pause.ariaPressed !== "true");
});

const { dataset } = document.documentElement;
dataset.theme = localStorage.getItem("theme") ?? "";
find("#theme").addEventListener("click", () => {
  const isDark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = isDark ? "light" : "dark";
  localStorage.setItem("theme", dataset.theme);
});

draw(true);
