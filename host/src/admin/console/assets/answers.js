// Keeps the latest answer to each question of the current page. So a page is drawn at once, whatever is slow.

import { fetchJson, Refusal } from "./client.js";
import { h } from "./dom.js";
import { emptyState } from "./widgets.js";

/**
 * What a page asks the host.
 * @template T
 * @typedef {object} Question
 * @property {string} path
 * @property {string} waiting What to say until the first answer comes.
 * @property {(answer: T) => number} [lastsMillis] For how long an answer is fresh.
 */
/** @typedef {{ value: any, error: string, staleAt: number, request: AbortController | null, isUsed: boolean }} Entry */

export const FROM_MEMORY = () => 0;
export const FROM_KAFKA = () => 4000;
/** Only the reader asks again. */
export const ONCE = () => Number.POSITIVE_INFINITY;

/** A question rests for this many times as long as it took, so that an open page costs the host little. */
const REST_FACTOR = 4;
const RETRY_MILLIS = 4000;

/** It has an `answer` event whenever there is something new to draw. */
export const answerEvents = new EventTarget();

/** @type {Map<string, Entry>} */
const entries = new Map();

/**
 * Draws the latest answer, or says why there is none. It asks again when that is due.
 * @template T
 * @param {Question<T>} question
 * @param {(answer: T) => Element[]} draw
 * @returns {Element[]}
 */
export function whenAnswered(question, draw) {
  const entry = entries.get(question.path) ?? { value: undefined, error: "", staleAt: 0, request: null, isUsed: true };
  entries.set(question.path, entry);
  entry.isUsed = true;
  if (!entry.request && performance.now() > entry.staleAt) {
    ask(question, entry);
  }

  if (entry.value !== undefined) {
    return [...(entry.error ? [problem("This is an earlier answer.", entry.error)] : []), ...draw(entry.value)];
  }
  if (entry.error) {
    return [problem("This cannot be shown.", entry.error)];
  }
  const sign = emptyState(question.waiting, h("progress", { "aria-label": "Loading" }));
  sign.setAttribute("data-key", question.path);
  return [sign];
}

/**
 * @template T
 * @param {Question<T>} question
 * @param {Entry} entry
 */
async function ask({ path, lastsMillis = FROM_KAFKA }, entry) {
  const began = performance.now();
  entry.request = new AbortController();
  let restMillis = 0;
  try {
    entry.value = await fetchJson(path, entry.request.signal);
    entry.error = "";
    restMillis = Math.max(lastsMillis(entry.value), REST_FACTOR * (performance.now() - began), 500);
  } catch (error) {
    entry.error = error instanceof Refusal ? error.message : "weir does not answer.";
    restMillis = lastsMillis === ONCE ? ONCE() : RETRY_MILLIS;
  }
  entry.request = null;
  entry.staleAt = performance.now() + restMillis;
  answerEvents.dispatchEvent(new Event("answer"));
}

/**
 * @param {string} effect
 * @param {string} error Its first line is for anyone, and the rest is shown on request.
 */
function problem(effect, error) {
  const [sentence, ...rest] = error.trim().split("\n");
  const details = rest.length > 0 && h("details", {}, h("summary", {}, "Details"), h("pre", {}, rest.join("\n")));
  return h("div", { class: "notice", role: "status" }, h("strong", {}, effect), " ", sentence, details);
}

export function isAnyOpen() {
  return [...entries.values()].some(({ request }) => request);
}

/** Forgets the questions that have not been asked since the last call. */
export function forgetUnused() {
  for (const [path, entry] of entries) {
    if (!entry.isUsed) {
      entry.request?.abort();
      entries.delete(path);
    }
    entry.isUsed = false;
  }
}

export function forgetAll() {
  for (const entry of entries.values()) {
    entry.request?.abort();
  }
  entries.clear();
}
