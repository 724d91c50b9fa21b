// Walks through the console by keyboard.
//   node console.mjs URL CORR MARKUP

import assert from "node:assert/strict";
import { launch } from "./chromium.mjs";

const [url, corr, markup] = process.argv.slice(2);
const browser = await launch();
const page = await browser.newPage();
const complaints = [];
page.on("request", (request) => request.url().startsWith(url) || complaints.push(request.url()));
page.on("pageerror", (error) => complaints.push(error.message));
page.on("console", (message) => message.type() === "error" && complaints.push(message.text()));
page.on("dialog", (dialog) => complaints.push(dialog.message()));

/** Tabs to a link, and presses Enter. */
async function follow(name) {
  const link = page.getByRole("link", { name, exact: true }).first();
  await link.waitFor({ state: "attached" });
  for (let presses = 0; !(await link.evaluate((own) => own === document.activeElement)); presses++) {
    assert.ok(presses < 80, `the keyboard does not reach ${name}`);
    await page.keyboard.press("Tab");
  }
  await page.keyboard.press("Enter");
}

async function showsAsText(selector, text = markup) {
  await page.locator(selector, { hasText: text }).first().waitFor();
  assert.equal(await page.locator("main img, main b").count(), 0);
}

await page.goto(url);
await showsAsText(".rate", "/s");
await follow("aggregate a");
await follow(`Trace ${corr}`);
await showsAsText("details[open] pre", `"note": "${markup}"`);
const events = await page.locator("tbody").first().locator("td.wide > span").allTextContents();
assert.deepEqual(events, ["p.in", `p.${markup}`, "p.out", "a.command.add", "a.invalid-command.add"]);
await showsAsText("td .mono");

await follow("front");
await showsAsText(".count");
await page.goto(`${url}#/dead-letters`);
await follow("front");
await showsAsText("td .bad");

await follow("Logs");
await showsAsText("td .mono");
await page.getByLabel("level").selectOption("SEVERE");
await showsAsText(".empty", "No recent log line fits");
await follow("Cluster");
await showsAsText(".pill", "leader");

await page.keyboard.press("/");
await page.keyboard.type(corr.toUpperCase());
await page.keyboard.press("Enter");
await showsAsText("main .bar", `for ${markup}`);

const background = () => page.evaluate(() => getComputedStyle(document.documentElement).backgroundColor);
const light = await background();
await page.getByRole("button", { name: "Theme" }).press("Enter");
assert.notEqual(await background(), light);

assert.deepEqual(complaints, []);
await browser.close();
