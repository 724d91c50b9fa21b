// Goes from the console's charts to a trace's tree, and finds traces in every way.
//   node telemetry.mjs URL TRACEPARENT MARKUP

import assert from "node:assert/strict";
import { visit } from "./visit.mjs";

const [url, traceparent, markup] = process.argv.slice(2);
const { page, follow, search, showsAsText, fitsNarrowWindows, leave } = await visit(url, markup);
const ANY_TRACE = /^Trace /;
const row = (text, within = page) => within.locator("tbody tr", { hasText: text });
const cells = (text, within) => row(text, within).locator("td").allTextContents();

await page.goto(url);
await showsAsText(".node", "none");
assert.equal(await page.locator(".node", { hasText: "metrics" }).count(), 0);

await follow("Metrics");
await showsAsText("td", "basket, revenue");
await follow("shop");
await showsAsText(".metric td");
const revenue = page.getByRole("region", { name: "revenue of p" });
await revenue.locator(".chart path[d]").first().waitFor({ state: "attached" });
assert.equal(await revenue.locator(".bar strong").textContent(), "1,055.5");
assert.deepEqual(await cells(markup, revenue), [markup, "", "1,000.5", "0/s"]);
assert.deepEqual(await cells("smaller", revenue), ["3 smaller series", "", "6", ""]);
await page.getByRole("region", { name: "weir.message.age of j" }).waitFor();
await fitsNarrowWindows();

const basket = page.getByRole("region", { name: "basket of p" });
assert.equal((await cells("≤ 100", basket))[2], "10");
await follow(ANY_TRACE, row("> 100", basket));
await showsAsText("mark", "p.out");
await showsAsText(".facts");
await showsAsText(".facts", "below outside span 00f067aa0ba902b7");
await showsAsText("td .mono", "large");
const title = await page.locator("h1").textContent();
assert.equal(title.replaceAll("-", ""), `Trace ${traceparent.split("-")[1]}`);
const levels = await page
  .locator(".twig")
  .evaluateAll((twigs) => twigs.map((twig) => `${twig.dataset.level} ${twig.querySelector(".event").textContent}`));
assert.deepEqual(levels.slice(0, 2), ["0 p.in", "0 p.out"]);
assert.deepEqual(levels.slice(2).sort(), ["1 j.left.in", "1 j.left.out", "1 none.filtered", "1 none.in"]);
await fitsNarrowWindows();

await follow(ANY_TRACE, row("links to"));
await showsAsText(".facts", "key ann");
await showsAsText("mark", "j.right.in");

await search(traceparent);
await showsAsText("h1", title);
await search("a/b 7?");
await showsAsText(".facts", "correlation a/b 7?");
await search(`--key ${markup}`);
await showsAsText("h1");
await follow(ANY_TRACE);
await showsAsText("h1", title);
await search("nobody");
await follow("search for it as a record's key");
await showsAsText(".empty", "traceDetail = full");

await follow("Logs");
await follow(ANY_TRACE, row("large"));
await showsAsText("h1", title);
for (const cause of ["by header", "by correlation", "by place"]) {
  await page.goto(`${url}#/dead-letters?application=shop`);
  await showsAsText("h1", "Dead letters");
  await follow(ANY_TRACE, row(cause, page.getByRole("region", { name: "Latest" })));
  await showsAsText(".event", "p.dead-letter");
}

// These are the answers of an instance that runs the application, and does not have its totals.
async function changeAnswer(path, change) {
  await page.route(`${url}api/${path}`, async (route) => {
    const json = await (await route.fetch()).json();
    change(json);
    await route.fulfill({ json });
  });
}
await changeAnswer("overview", ({ cluster }) => cluster.instances.push({ id: "other", applications: ["shop"] }));
await changeAnswer("metrics/shop*", (json) => {
  json.hasTotals = false;
});
await page.goto(`${url}#/metrics?application=shop`);
await showsAsText(".empty", /does not have the totals.*runs shop: other\./);
await page.unrouteAll({ behavior: "ignoreErrors" });

await leave();
