// Reads the graph of an application with a table, a window and a left join, and follows what has waited for a time.
//   node time.mjs URL MARKUP

import assert from "node:assert/strict";
import { visit } from "./visit.mjs";

const [url, markup] = process.argv.slice(2);
const { page, follow, showsAsText, leave } = await visit(url, markup);
const box = (name) => page.getByRole("link", { name, exact: true });
const notesOf = async (name) => (await box(name).locator(".note").allTextContents()).map((note) => note.split(" ")[0]);
const row = (text) => page.locator("tbody tr", { hasText: text });

await page.goto(`${url}#/applications/shop`);
await showsAsText(".note", /time lag \d/);
assert.deepEqual(await notesOf("table cards"), ["put", "delete"]);
assert.deepEqual(await notesOf("tumbling window spend"), ["late", "time"]);
assert.deepEqual(await notesOf("left join settled"), ["left.unmatched", "late", "time"]);
assert.deepEqual(await notesOf("stream with timers reminded"), ["timer", "time"]);
const labels = (kind) => page.locator(`.rate.${kind}`).allTextContents();
assert.match((await labels("lookups")).join(), /^[\d.]+\/s3 lookups in all,lookup$/);
assert.match((await labels("late")).join(), /^[\d.]+\/s1 late message in all$/);

// No box lies over another, and each has room for its text.
const boxes = await page
  .locator(".node")
  .evaluateAll((nodes) =>
    nodes.map((node) => [node, node.querySelector("rect")].map((it) => it.getBoundingClientRect())),
  );
for (const [index, [whole, frame]] of boxes.entries()) {
  assert.ok(whole.right <= frame.right + 1 && whole.bottom <= frame.bottom + 1);
  const overlaps = ([, other]) =>
    other.left < frame.right && frame.left < other.right && other.top < frame.bottom && frame.top < other.bottom;
  assert.ok(!boxes.slice(index + 1).some(overlaps));
}

await showsAsText("td", /^partition \d+ of orders$/);
await follow("Cluster");
await showsAsText("th", "Held back by");
await showsAsText("td", "nothing: all are idle");

await page.goto(`${url}#/applications/shop`);
await follow("left join settled");
await showsAsText("td", "settled.left");
await follow(/^Trace /, row("it is late"));
await showsAsText(".event", "settled.late");

await page.goto(`${url}#/dead-letters?application=shop`);
await showsAsText("summary", "when its time came");
await follow(/^Trace /, row(markup));
await showsAsText(".event", "reminded.timer");
await showsAsText(".event", "reminded.dead-letter");
await showsAsText(".event", "settled.left.unmatched");

await leave();
