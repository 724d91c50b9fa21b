// Commands to copy. The console changes nothing itself.

/** @import { Application } from "./api.js" */
import { h } from "./dom.js";
import { table, wideColumn } from "./widgets.js";

const PLAIN_WORD = /^[\w@%+:,./-][\w@%+=:,./-]*$/;
/** A terminal would act on these, or the page would not show them. */
const HIDDEN_CHARACTER = /[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/u;

/**
 * Quotes a word so that a shell passes it on as it is.
 * @param {string} word
 */
export function quote(word) {
  if (PLAIN_WORD.test(word)) {
    return word;
  }
  if (!HIDDEN_CHARACTER.test(word)) {
    return `'${word.replaceAll("'", "'\\''")}'`;
  }
  const escaped = (/** @type {number} */ byte) => `\\x${byte.toString(16).padStart(2, "0")}`;
  return `$'${Array.from(new TextEncoder().encode(word), escaped).join("")}'`;
}

/**
 * A command about an application, with a button that copies it.
 * @param {Pick<Application, "team">} application
 * @param {string[]} words What follows `weir`.
 * @param {string} [lastArgument] Users' text, which may look like a flag.
 */
export function command({ team }, words, lastArgument = "") {
  const ending = lastArgument.startsWith("-") ? ["--", lastArgument] : [lastArgument].filter(Boolean);
  const text = ["weir", ...words, ...(team ? ["--team", team] : []), ...ending].map(quote).join(" ");
  // A browser has no clipboard for a page that comes over plain HTTP from another machine.
  const button = navigator.clipboard && h("button", { type: "button", "aria-label": `Copy ${text}` }, "Copy");
  return h("span", { class: "command" }, h("code", {}, text), button);
}

/**
 * @param {Pick<Application, "team">} application
 * @param {[string, string[]][]} commands What each does, and its words.
 */
export function commandsTable(application, commands) {
  const rows = commands.map(([purpose, words]) => [purpose, command(application, words)]);
  return table([{ heading: "To", class: "title" }, wideColumn("Run")], rows);
}

/** @param {MouseEvent} event */
export async function copyCommand({ target }) {
  const code = target instanceof HTMLButtonElement ? target.closest(".command")?.querySelector("code") : null;
  if (code) {
    // The selection shows what is copied.
    getSelection()?.selectAllChildren(code);
    await navigator.clipboard.writeText(code.textContent ?? "");
  }
}
