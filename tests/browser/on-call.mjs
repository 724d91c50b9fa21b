// Uses the console as someone on call would, while one part keeps failing.
//   node on-call.mjs URL PID CORR MARKUP

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { visit } from "./visit.mjs";

const [url, pid, corr, markup] = process.argv.slice(2);
const options = { permissions: ["clipboard-read", "clipboard-write"] };
const { page, follow, search, showsAsText, fitsNarrowWindows, leave } = await visit(url, markup, options);
const region = (name) => page.getByRole("region", { name, exact: true });
const column = (label, within = page) => within.locator(`td[data-label="${label}"]`).allTextContents();

async function open(address, selector, text) {
  await page.goto(`${url}#/${address}`);
  await showsAsText(selector, text);
}

async function waitUntilItChanges(locator) {
  const before = await locator.textContent();
  await locator.filter({ hasNotText: before }).waitFor();
}

async function titlesAreShownAndIdleEdgesCanBeSeen() {
  await open("applications/shop", ".title");
  await showsAsText("td", "rare Fails once");
  for (const colorScheme of ["light", "dark"]) {
    await page.emulateMedia({ colorScheme });
    const colours = await page.evaluate(() => [
      getComputedStyle(document.querySelector(".edge:not(.flowing)")).stroke,
      getComputedStyle(document.querySelector(".card")).backgroundColor,
    ]);
    const [darker, lighter] = colours.map(luminance).sort((a, b) => a - b);
    assert.ok((lighter + 0.05) / (darker + 0.05) >= 3, `${colours}`);
  }
}

/** As WCAG defines it. */
function luminance(colour) {
  const [red, green, blue] = colour.match(/\d+/g).map((value) => ((value / 255 + 0.055) / 1.055) ** 2.4);
  return 0.2126 * red + 0.7152 * green + 0.0722 * blue;
}

async function aRedCountLeadsToThatPartsFailures() {
  await follow("jq stream rare");
  await showsAsText("td .bad", "once");
  await showsAsText("summary", "Show, replay or drop");
  assert.deepEqual(await column("Part"), ["rare", "rare 1"]);

  await open("applications/shop", ".failed", "✕");
  await follow("jq stream skips");
  await showsAsText("td .pill", "skipped");
  assert.deepEqual(await page.locator("td .pill").allTextContents(), ["skips.skipped"]);
}

async function anOpenRowStaysTheSameRecordWhileTheListGoesOn() {
  await open("dead-letters?application=shop", "td .bad", "no price in order …");
  const rows = region("Latest").locator("tbody tr");
  await rows.first().locator("summary").click();
  const opened = rows.filter({ has: page.locator("details[open]") });
  const text = await opened.textContent();

  // It has then dropped out of the latest fifty.
  await rows.nth(50).waitFor();
  await waitUntilItChanges(rows.first());
  assert.equal(await opened.textContent(), text);
  assert.ok(await opened.locator("summary").evaluate((summary) => summary === document.activeElement));
}

async function selectedTextStaysSelectedWhileTheListGoesOn() {
  await open("traces", "td", "often");
  await page.locator("td.text").first().click({ clickCount: 3 });
  const selectedRow = () => page.evaluate(() => getSelection().anchorNode.parentElement.closest("tr").textContent);
  const before = await selectedRow();
  await waitUntilItChanges(page.locator("tbody tr").first());
  assert.equal(await selectedRow(), before);
  assert.equal(await page.evaluate(() => getSelection().type), "Range");
}

async function aCopiedCommandPassesUsersTextOnAsItIs() {
  async function argumentsOf(button) {
    await button.click();
    const line = await page.evaluate(() => navigator.clipboard.readText());
    return execFileSync("bash", ["-c", `weir() { printf '%s\\0' "$@"; }; ${line}`])
      .toString()
      .split("\0")
      .slice(0, -1);
  }
  for (const key of [markup, "it's $(echo a) `echo b` *", "--limit", "a\u001b[201~\necho c"]) {
    await open(`state?${new URLSearchParams({ application: "shop", part: "sum", key })}`, "p", "as committed at");
    const words = await argumentsOf(page.getByRole("button", { name: /^Copy/ }));
    assert.deepEqual(words, ["state", "shop", "sum", ...(key === "--limit" ? ["--"] : []), key]);
  }

  await open("dead-letters?application=shop&part=often", "summary", "Show, replay or drop");
  await region("Open").locator("summary").click();
  const words = await argumentsOf(page.getByRole("button", { name: /--dry-run/ }));
  assert.deepEqual(words, ["replay", "shop", "--part=often", "--error=jq: no price in order", "--dry-run"]);
}

async function aTraceIsFoundByWhatTheListShowsOrInQuotes() {
  for (const text of [corr.slice(0, 8), `"${corr}"`]) {
    await open("cluster", "h1", "Cluster");
    await search(text);
    await showsAsText("h1", `Trace ${corr}`);
    await showsAsText(".event", "sum.out");
  }
}

async function everyPageFitsANarrowWindowAndKeepsItsScrolling() {
  await fitsNarrowWindows();
  const pages = ["applications", "applications/shop", "metrics", "metrics?application=shop", "traces", "logs"];
  pages.push("dead-letters", "dead-letters?application=shop", "state", "state?application=shop&part=sum", "cluster");
  for (const address of pages) {
    await page.goto(`${url}#/${address}`);
    await page.locator("main :is(td, .node)").first().waitFor();
    await page.locator("progress").first().waitFor({ state: "detached" });
    await fitsNarrowWindows();
  }

  await page.setViewportSize({ width: 390, height: 400 });
  await open("applications/shop", ".node", "sum");
  await page.locator(".scroller").evaluate((graph) => graph.scrollTo(60, 0));
  await page.evaluate(() => scrollTo(0, 500));
  // A notice then appears above the graph.
  await page.route(`${url}api/overview`, async (route) => {
    const json = await (await route.fetch()).json();
    json.applications.find(({ name }) => name === "shop").problem = "something new";
    await route.fulfill({ json });
  });
  await showsAsText(".notice", "something new");
  await page.unrouteAll({ behavior: "ignoreErrors" });
  assert.equal(await page.locator(".scroller").evaluate((graph) => graph.scrollLeft), 60);
  assert.ok((await page.evaluate(() => scrollY)) > 400);
  await page.setViewportSize({ width: 1280, height: 720 });
}

async function aMalformedAddressGivesAPage() {
  for (const [address, text] of [
    ["#/applications/%E0%A4%A", "No such application"],
    ["#/traces/%", "No event of this trace"],
    ["#//[", "Applications"],
    ["#/state?application=shop&part=%", "has no part with state"],
    ["#/traces/x?began=y", "This cannot be shown"],
  ]) {
    await page.goto(url + address);
    await showsAsText("main", text);
  }
}

async function aSlowAnswerHasASignAndAFailedOneLeavesTheLast() {
  let letAnswer;
  const mayAnswer = new Promise((resolve) => {
    letAnswer = resolve;
  });
  await page.route(`${url}api/traces?*`, (route) => mayAnswer.then(() => route.continue()));
  await page.goto(`${url}#/traces`);
  await page.getByRole("progressbar").waitFor();
  letAnswer();
  await showsAsText("td", "often");

  await page.route(`${url}api/traces?*`, (route) => route.fulfill({ status: 503, body: "A sentence.\nraw" }));
  await showsAsText(".notice", "This is an earlier answer. A sentence.");
  assert.equal(await page.locator(".notice pre").isVisible(), false);
  await showsAsText("td", "often");
  await page.unrouteAll({ behavior: "ignoreErrors" });
}

async function aHeldPageSaysSoAndAFrozenHostIsNoticedEvenThen() {
  await open("applications/shop", ".count", "in");
  await page.getByRole("button", { name: "Hold" }).click();
  await showsAsText("#held", "This page is held");
  const held = await page.locator("main").textContent();

  process.kill(Number(pid), "SIGSTOP");
  try {
    await showsAsText("#warning", "weir does not answer");
  } finally {
    process.kill(Number(pid), "SIGCONT");
  }
  await page.locator("#warning").waitFor({ state: "hidden" });
  assert.equal(await page.locator("main").textContent(), held);
  await page.getByRole("button", { name: "Hold" }).click();
  await waitUntilItChanges(page.locator("main"));
}

await titlesAreShownAndIdleEdgesCanBeSeen();
await aRedCountLeadsToThatPartsFailures();
await anOpenRowStaysTheSameRecordWhileTheListGoesOn();
await selectedTextStaysSelectedWhileTheListGoesOn();
await aCopiedCommandPassesUsersTextOnAsItIs();
await aTraceIsFoundByWhatTheListShowsOrInQuotes();
await everyPageFitsANarrowWindowAndKeepsItsScrolling();
await aMalformedAddressGivesAPage();
await aSlowAnswerHasASignAndAFailedOneLeavesTheLast();
await aHeldPageSaysSoAndAFrozenHostIsNoticedEvenThen();
await leave(/status of (400|503)/);
