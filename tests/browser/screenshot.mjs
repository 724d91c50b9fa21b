// Takes a picture of a page of the console, as for the README.
//   node screenshot.mjs URL FILE [light|dark] [HEIGHT]

import { launch } from "./chromium.mjs";

const [url, path, colorScheme = "light", height = "800"] = process.argv.slice(2);
const browser = await launch();
const page = await browser.newPage({ viewport: { width: 1360, height: Number(height) }, colorScheme });
await page.goto(url);
// Rates need a few samples.
await page.waitForTimeout(4000);
await page.screenshot({ path });
await browser.close();
