// Walks through the console by keyboard.
//   node console.mjs URL CORR MARKUP

import assert from "node:assert/strict";
import { visit } from "./visit.mjs";

const [url, corr, markup] = process.argv.slice(2);
const { page, follow, search, showsAsText, leave } = await visit(url, markup);

await page.goto(url);
await showsAsText(".rate", "/s");
await follow("aggregate a");
await follow(`Trace ${corr}`);
await showsAsText("details[open] pre", `"note": "${markup}"`);
const events = await page.locator("tbody").first().locator("td.wide > span").allTextContents();
assert.deepEqual(events, ["p.in", `p.${markup}`, "p.out", "a.command.add", "a.invalid-command.add"]);
await showsAsText(".facts", 'reason its reducer has rejected it: {"errors":[{"code":"TOLD"}]}');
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

await search(corr.toUpperCase());
await showsAsText("main .bar", `for ${markup}`);

const background = () => page.evaluate(() => getComputedStyle(document.documentElement).backgroundColor);
const light = await background();
await page.getByRole("button", { name: "Theme" }).press("Enter");
assert.notEqual(await background(), light);

await leave();
