// Shows the page that the address names, and keeps it fresh for as long as it is looked at.
//
// A page is a function from a `View` to elements. It is built anew for each refresh, and `patchChildren` then
// changes only what differs.

/** @import { Overview, View } from "./api.js" */
import { applicationsPage } from "./applications.js";
import { fetchJson } from "./client.js";
import { clusterPage } from "./cluster.js";
import { deadLettersPage } from "./dead-letters.js";
import { patchChildren } from "./dom.js";
import { logsPage } from "./logs.js";
import { metricsPage } from "./metrics.js";
import { address, parseAddress } from "./route.js";
import { tracesPage } from "./traces.js";
import { emptyState } from "./widgets.js";

/** @type {Record<string, (view: View) => Element[] | Promise<Element[]>>} */
const PAGES = {
  applications: applicationsPage,
  metrics: metricsPage,
  traces: tracesPage,
  logs: logsPage,
  "dead-letters": deadLettersPage,
  cluster: clusterPage,
};
const DEFAULT_PAGE = "applications";

const REFRESH_MILLIS = 1000;
/** These pages read from Kafka, so they are refreshed less often. */
const KAFKA_PAGES = ["traces", "dead-letters"];
const KAFKA_REFRESH_MILLIS = 4000;
/** How soon a refresh that was put off is tried again. */
const POSTPONED_REFRESH_MILLIS = 500;
/** What the search box takes as a record's key. */
const KEY_SEARCH = /^--key[ =]\s*(.*)$/;
/** Rates are taken over this many overviews. */
const KEPT_OVERVIEWS = 6;

const main = find("main");
const warning = find("#warning");
const pauseButton = find("#pause");
const traceSearch = /** @type {HTMLInputElement} */ (find("#find input"));
const root = document.documentElement;

/**
 * The latest overviews, oldest first.
 * @type {Overview[]}
 */
let overviews = [];
/** Numbers the renders, so that one that waited for the host can see that a later one has begun. */
let latestRender = 0;
let refreshTimer = 0;

/** @param {string} selector */
function find(selector) {
  return /** @type {HTMLElement} */ (document.querySelector(selector));
}

/** The current address, with the default page in place of one that does not exist. */
function currentRoute() {
  const { page, subject, query } = parseAddress();
  return { page: Object.hasOwn(PAGES, page) ? page : DEFAULT_PAGE, subject, query };
}

/**
 * Asks the host, shows the current page, and plans the next refresh.
 * @param {{ isNewPage: boolean }} options A new page keeps nothing of what is shown.
 */
async function render({ isNewPage }) {
  latestRender += 1;
  const thisRender = latestRender;
  clearTimeout(refreshTimer);
  const { page, subject, query } = currentRoute();

  const isKeySearch = page === "traces" && query.has("key");
  if (isNewPage && page === "traces" && (subject || isKeySearch)) {
    main.replaceChildren(emptyState("Searching the traces topic"));
  }

  try {
    /** @type {Overview} */
    const overview = await fetchJson("overview");
    overviews = [...overviews, overview].slice(-KEPT_OVERVIEWS);
    const view = { overview, earlier: overviews[0] ?? overview, subject, query };
    const content = await Promise.resolve(PAGES[page]?.(view)).catch(errorContent);
    if (thisRender !== latestRender) {
      return;
    }

    showWarning(overview.isConnected ? "" : "This instance does not hear from Kafka. The log says why.");
    if (isNewPage) {
      main.replaceChildren();
    }
    patchChildren(main, content ?? []);
    markCurrentPage(page);
  } catch {
    showWarning("weir does not answer. This is what it last showed.");
  }

  // A search by key decodes a day's events, so only the reader repeats it.
  if (thisRender === latestRender && !isKeySearch) {
    scheduleRefresh(KAFKA_PAGES.includes(page) ? KAFKA_REFRESH_MILLIS : REFRESH_MILLIS);
  }
}

/** @param {Error} error */
function errorContent(error) {
  return [emptyState("This cannot be shown", error.message)];
}

/** @param {string} text An empty text hides the warning. */
function showWarning(text) {
  warning.hidden = !text;
  patchChildren(warning, [new Text(text)]);
}

/**
 * Names the page in the navigation and in the window's title.
 * @param {string} page
 */
function markCurrentPage(page) {
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.getAttribute("href") === `#/${page}` ? "page" : null;
  }
  document.title = `${main.querySelector("h1")?.textContent ?? page} · weir`;
}

/** @param {number} millis */
function scheduleRefresh(millis) {
  refreshTimer = window.setTimeout(refresh, millis);
}

function refresh() {
  if (document.hidden || isPaused() || isRowInUse()) {
    scheduleRefresh(POSTPONED_REFRESH_MILLIS);
  } else {
    render({ isNewPage: false });
  }
}

function isPaused() {
  return pauseButton.ariaPressed === "true";
}

/** A row must not turn into another while the keyboard is on it or its text is selected. */
function isRowInUse() {
  if (currentRoute().page === "applications") {
    return false;
  }
  return main.querySelector("td :focus") !== null || getSelection()?.type === "Range";
}

function showNewPage() {
  main.focus({ preventScroll: true });
  scrollTo(0, 0);
  render({ isNewPage: true });
}

/**
 * Keeps the value of a filter in the address's query, under the name of its field.
 * @param {Event} event
 */
function applyFilter({ target }) {
  if (!(target instanceof HTMLInputElement || target instanceof HTMLSelectElement)) {
    return;
  }
  const { page, subject, query } = currentRoute();
  const newQuery = { ...Object.fromEntries(query), [target.name]: target.value };
  history.replaceState(null, "", address(page, subject, newQuery));
  render({ isNewPage: false });
}

/** @param {Event} event */
function findTrace(event) {
  event.preventDefault();
  const text = traceSearch.value.trim();
  const key = KEY_SEARCH.exec(text)?.[1];
  const hashBefore = location.hash;
  location.hash = key === undefined ? address("traces", text) : address("traces", "", { key });
  if (location.hash === hashBefore) {
    showNewPage();
  }
}

/** @param {KeyboardEvent} event */
function focusSearchOnSlash(event) {
  const isTyping = event.target instanceof HTMLInputElement;
  if (event.key === "/" && !isTyping) {
    event.preventDefault();
    traceSearch.focus();
  }
}

function togglePause() {
  pauseButton.ariaPressed = String(!isPaused());
}

function toggleTheme() {
  const theme = isDark() ? "light" : "dark";
  root.dataset.theme = theme;
  localStorage.setItem("theme", theme);
}

/** Until the reader has chosen a theme, the system's applies. */
function isDark() {
  if (root.dataset.theme) {
    return root.dataset.theme === "dark";
  }
  return matchMedia("(prefers-color-scheme: dark)").matches;
}

addEventListener("hashchange", showNewPage);
addEventListener("keydown", focusSearchOnSlash);
main.addEventListener("input", applyFilter);
find("#find").addEventListener("submit", findTrace);
pauseButton.addEventListener("click", togglePause);
find("#theme").addEventListener("click", toggleTheme);

root.dataset.theme = localStorage.getItem("theme") ?? "";
render({ isNewPage: true });
