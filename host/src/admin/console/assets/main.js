// Shows the page that the address names, and keeps it fresh for as long as it is looked at.
//
// A page is a function from a `View` to elements, which never waits. It is built anew for each overview and each of its
// own answers, and `patchChildren` then changes only what differs.

/** @import { Overview, View } from "./api.js" */
import { answerEvents, forgetAll, forgetUnused, isAnyOpen } from "./answers.js";
import { applicationsPage } from "./applications.js";
import { fetchJson, Refusal } from "./client.js";
import { clusterPage } from "./cluster.js";
import { copyCommand } from "./commands.js";
import { deadLettersPage } from "./dead-letters.js";
import { logsPage } from "./logs.js";
import { metricsPage } from "./metrics.js";
import { patchChildren } from "./patch.js";
import { address, parseAddress } from "./route.js";
import { statePage } from "./state.js";
import { restoreTheme, toggleTheme } from "./theme.js";
import { tracesPage } from "./traces.js";

/** @type {Record<string, (view: View) => Element[]>} */
const PAGES = {
  applications: applicationsPage,
  metrics: metricsPage,
  traces: tracesPage,
  logs: logsPage,
  "dead-letters": deadLettersPage,
  state: statePage,
  cluster: clusterPage,
};
const DEFAULT_PAGE = "applications";

const REFRESH_MILLIS = 1000;
/** The overview comes from memory, so a host that takes this long is frozen or out of reach. */
const OVERVIEW_TIMEOUT_MILLIS = 4000;
/** What the search box takes as a record's key. */
const KEY_SEARCH = /^--key[ =]\s*(.*)$/;
/** Rates are taken over this many overviews. */
const KEPT_OVERVIEWS = 6;

const main = find("main");
const holdButton = find("#hold");
const traceSearch = /** @type {HTMLInputElement} */ (find("#find input"));

/**
 * The latest overviews, oldest first.
 * @type {Overview[]}
 */
let overviews = [];

/** @param {string} selector */
function find(selector) {
  return /** @type {HTMLElement} */ (document.querySelector(selector));
}

/** The current address, with the default page in place of one that does not exist. */
function currentRoute() {
  const route = parseAddress();
  return Object.hasOwn(PAGES, route.page) ? route : { ...route, page: DEFAULT_PAGE, subject: "" };
}

/** It goes on while the page is held, so that the reader still hears of an outage. */
async function followHost() {
  for (;;) {
    if (!document.hidden || overviews.length === 0) {
      await refreshOverview();
    }
    await new Promise((resolve) => setTimeout(resolve, REFRESH_MILLIS));
  }
}

async function refreshOverview() {
  /** @type {Overview | Error} */
  const overview = await fetchJson("overview", AbortSignal.timeout(OVERVIEW_TIMEOUT_MILLIS)).catch((error) => error);
  main.classList.toggle("stale", overview instanceof Error);
  if (overview instanceof Error) {
    const last = overviews.at(-1);
    const shown = last ? ` This is what it showed at ${new Date(last.time).toLocaleTimeString("en-GB")}.` : "";
    showNotice("#warning", `${overview instanceof Refusal ? overview.message : "weir does not answer."}${shown}`);
    return;
  }
  overviews = [...overviews, overview].slice(-KEPT_OVERVIEWS);
  showNotice("#warning", overview.isConnected ? "" : "This instance does not hear from Kafka. The log says why.");
  // A page that throws must not end the loop.
  queueMicrotask(draw);
}

function draw() {
  const [earlier, overview] = [overviews[0], overviews.at(-1)];
  if (!earlier || !overview || holdButton.ariaPressed === "true") {
    return;
  }
  const { page, subject, query } = currentRoute();
  patchChildren(main, PAGES[page]?.({ overview, earlier, subject, query }) ?? []);
  forgetUnused();
  main.ariaBusy = String(isAnyOpen());

  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.getAttribute("href") === `#/${page}` ? "page" : null;
  }
  document.title = `${main.querySelector("h1")?.textContent ?? page} · weir`;
}

/**
 * @param {string} selector
 * @param {string} text An empty text hides the notice.
 */
function showNotice(selector, text) {
  find(selector).hidden = !text;
  patchChildren(find(selector), [new Text(text)]);
}

/** @param {boolean} isHeld */
function setHeld(isHeld) {
  holdButton.ariaPressed = String(isHeld);
  const time = new Date().toLocaleTimeString("en-GB");
  showNotice("#held", isHeld ? `This page is held as it was at ${time}. Press Hold again to let it go on.` : "");
  draw();
}

function showNewPage() {
  forgetAll();
  main.replaceChildren();
  main.focus({ preventScroll: true });
  scrollTo(0, 0);
  setHeld(false);
}

/**
 * Keeps the values of some fields in the address's query, under their names.
 * @param {Record<string, string>} fields
 */
function applyFields(fields) {
  const { page, subject, query } = currentRoute();
  // A part and a key belong to one application.
  const ofOtherApplication = "application" in fields ? ["part", "key"] : [];
  const kept = [...query].filter(([name]) => !ofOtherApplication.includes(name));
  history.replaceState(null, "", address(page, subject, { ...Object.fromEntries(kept), ...fields }));
  // A row that is in use would outlive the filter that it came from.
  for (const rows of main.querySelectorAll("tbody")) {
    rows.replaceChildren();
  }
  setHeld(false);
}

/** @param {Event} event */
function applyFilter({ target }) {
  if ((target instanceof HTMLInputElement || target instanceof HTMLSelectElement) && !target.form) {
    applyFields({ [target.name]: target.value });
  }
}

/** @param {SubmitEvent} event */
function applyForm(event) {
  event.preventDefault();
  forgetAll();
  const fields = [...new FormData(/** @type {HTMLFormElement} */ (event.target))];
  applyFields(Object.fromEntries(fields.map(([name, value]) => [name, String(value)])));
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

addEventListener("hashchange", showNewPage);
addEventListener("keydown", focusSearchOnSlash);
answerEvents.addEventListener("answer", draw);
main.addEventListener("input", applyFilter);
main.addEventListener("submit", applyForm);
main.addEventListener("click", copyCommand);
find("#find").addEventListener("submit", findTrace);
holdButton.addEventListener("click", () => setHeld(holdButton.ariaPressed !== "true"));
find("#theme").addEventListener("click", toggleTheme);

restoreTheme();
followHost();
