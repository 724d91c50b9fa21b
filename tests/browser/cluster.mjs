// Signs in to the console of one of two hosts, where only the other has failed.
//   node cluster.mjs URL TOKEN MARKUP

import assert from "node:assert/strict";
import { visit } from "./visit.mjs";

const [url, token, markup] = process.argv.slice(2);

const stranger = await visit(url, markup, { httpCredentials: { username: "any", password: "wrong" } });
assert.equal((await stranger.page.goto(url)).status(), 401);
await stranger.leave(/status of 401/);

const httpCredentials = { username: "any", password: token };
const { page, follow, showsAsText, fitsNarrowWindows, leave } = await visit(url, markup, { httpCredentials });
const column = (label, within = page) => within.locator(`td[data-label="${label}"]`).allTextContents();

await page.goto(url);
await showsAsText(".pill.bad", "stopped");
await showsAsText(".notice", /stopped on the instance second: .*bad here/);
await showsAsText("main .bar", "0 of 1 running");

await follow("app");
await showsAsText(".command", "weir rollback app --to 1");
assert.deepEqual(await column("Revision"), ["2", "1"]);
assert.deepEqual(await column("Action"), ["deploy", "deploy"]);
await fitsNarrowWindows();

await follow("State");
await follow("sum");
await showsAsText("p", "2 items");
await page.getByLabel("key", { exact: true }).fill(markup);
await page.keyboard.press("Enter");
await showsAsText("p", "1 item,");
assert.deepEqual([await column("Key"), await column("Value")], [[markup], ["9007199254740993"]]);
await page.getByLabel("part").selectOption("users");
await page.getByRole("button", { name: "Look up" }).click();
await showsAsText("td", "gold");

await page.goto(`${url}#/dead-letters?application=app`);
const [open, latest] = ["Open", "Latest"].map((name) => page.getByRole("region", { name }));
await open.locator("td").first().waitFor();
assert.deepEqual(await column("Count", open), ["2"]);
assert.equal((await column("Cause", latest)).length, 3);

await follow("Traces");
await follow(/^Trace /);
await showsAsText(".event", ".in");
await leave();
