// A visit to the console by keyboard, which fails on any error, dialog or request to another site.

import assert from "node:assert/strict";
import { launch } from "./chromium.mjs";

/** `markup` is the text that the test has put wherever a user can. `options` are Playwright's for a page. */
export async function visit(url, markup, options = {}) {
  const browser = await launch();
  const page = await browser.newPage(options);
  const complaints = [];
  page.on("request", (request) => request.url().startsWith(url) || complaints.push(request.url()));
  page.on("pageerror", (error) => complaints.push(error.message));
  page.on("console", (message) => message.type() === "error" && complaints.push(message.text()));
  page.on("dialog", (dialog) => complaints.push(dialog.message()));

  /** Tabs to a link, and presses Enter. */
  async function follow(name, within = page) {
    const link = within.getByRole("link", { name, exact: true }).first();
    await link.waitFor({ state: "attached" });
    for (let presses = 0; !(await link.evaluate((own) => own === document.activeElement)); presses++) {
      assert.ok(presses < 80, `the keyboard does not reach ${name}`);
      await page.keyboard.press("Tab");
    }
    await page.keyboard.press("Enter");
  }

  async function search(text) {
    await page.keyboard.press("/");
    await page.keyboard.press("ControlOrMeta+A");
    await page.keyboard.type(text);
    await page.keyboard.press("Enter");
  }

  async function showsAsText(selector, text = markup) {
    await page.locator(selector, { hasText: text }).first().waitFor();
    assert.equal(await page.locator("main img, main b").count(), 0);
  }

  /** Nothing but a graph may need scrolling sideways. */
  async function fitsNarrowWindows() {
    const size = page.viewportSize();
    for (const width of [390, 500, 640]) {
      await page.setViewportSize({ width, height: 700 });
      const tooWide = await page
        .locator("html, .card, td")
        .evaluateAll((all) => all.filter((it) => it.scrollWidth > it.clientWidth + 1).map((it) => it.textContent));
      assert.deepEqual(tooWide, [], `${page.url()} at ${width} px`);
    }
    await page.setViewportSize(size);
  }

  /** `expected` matches the complaints that the test has provoked. */
  async function leave(expected = /^$/) {
    assert.deepEqual(
      complaints.filter((complaint) => !expected.test(complaint)),
      [],
    );
    await browser.close();
  }

  return { page, follow, search, showsAsText, fitsNarrowWindows, leave };
}
