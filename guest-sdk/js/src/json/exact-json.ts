/**
 * JSON in which a number that is passed on keeps its value, or its message fails.
 *
 * An integer that a double cannot hold is read as a `bigint`, with the help of `native.ts`. Any other number is a
 * double, which has no identity, so `occurrences.ts` finds its digits again by its value and by where it stands.
 */

import { nativeParse, rawJSON, widenUnsafeInteger } from "./native.ts";
import { type Occurrence, Occurrences, rememberText, type TextsByHolder } from "./occurrences.ts";

/**
 * Finds every number that would be written otherwise than it was read, and some harmless text too. Those are negative
 * zero, and a number with 16 digits or more, an exponent, a zero at the end of its fraction, or six at the start of it.
 */
const FRAGILE_NUMBER = /(?:^|[:,[])\s*(?:-0\b|-?(?:[\d.]{16}|[\d.]+[eE]|\d+\.\d*0\b|0\.0{6}))/;

/** A value that was parsed. */
interface Document {
  /** An object that holds the whole value under the key "", so that even a lone number has a holder. */
  root: object;
  /** The texts of its doubles. It is left out if none is fragile. */
  texts?: TextsByHolder;
}

/** Reads and writes the JSON of one message, and remembers how the numbers that it read were written. */
export class ExactJson {
  /** The one that read the settings, from which every message can copy numbers. It has no parent itself. */
  readonly #parent: ExactJson | undefined;
  /** Documents with no fragile number. Indexing is slow, so they wait until a lossy number makes it necessary. */
  #unindexed: Document[] = [];
  readonly #occurrences = new Map<number, Occurrences>();
  readonly #bigints = new Set<bigint>();
  /** Whether anything that was read may need more than the engine's own `JSON.stringify`. */
  #hasFragileNumbers = false;
  /** Whether any number that was read has digits that its double lacks. */
  #hasLossyNumbers = false;

  constructor(parent?: ExactJson) {
    this.#parent = parent;
    if (parent) {
      this.#hasFragileNumbers = parent.#hasFragileNumbers;
      this.#hasLossyNumbers = parent.#hasLossyNumbers;
    }
  }

  parse(text: string): unknown {
    if (FRAGILE_NUMBER.test(text)) return this.#parseWithTexts(text);
    const value = nativeParse(text);
    this.#remember({ root: { "": value } });
    return value;
  }

  /** Throws for a number whose digits are in doubt. */
  stringify(value: unknown): string {
    if (!this.#hasFragileNumbers) return JSON.stringify(value) ?? "null";
    const json = this;
    function replacer(this: object, key: string, member: unknown): unknown {
      // `member` has been through `toJSON`. A program's own for `bigint` must not turn the message's numbers into text.
      const original: unknown = Reflect.get(this, key);
      if (typeof original === "bigint" && json.#hasReadBigint(original)) return rawJSON(String(original));
      if (typeof member !== "number") return member;

      const text = json.#occurrencesOf(member)?.textFor(this, key);
      // A map has 0 and -0 under one key, so the text may be that of the other.
      return text !== undefined && Object.is(Number(text), member) ? rawJSON(text) : member;
    }
    return JSON.stringify(value, replacer) ?? "null";
  }

  #parseWithTexts(text: string): unknown {
    const texts: TextsByHolder = new Map();
    const bigints = this.#bigints;
    let root = {};
    const whole = nativeParse(text, function (key, parsed, { source }) {
      const value = widenUnsafeInteger(parsed, source);
      if (typeof value === "bigint") bigints.add(value);
      if (typeof value === "number") rememberText(texts, this, key, source);
      // The last holder is the one that the engine puts around the whole value.
      root = this;
      return value;
    });
    this.#hasFragileNumbers = true;
    this.#remember({ root, texts });
    return whole;
  }

  #hasReadBigint(value: bigint): boolean {
    if (this.#bigints.has(value)) return true;
    return this.#parent ? this.#parent.#hasReadBigint(value) : false;
  }

  #occurrencesOf(value: number): Occurrences | undefined {
    const occurrences = this.#occurrences.get(value);
    if (occurrences !== undefined || this.#parent === undefined) return occurrences;
    return this.#parent.#occurrencesOf(value);
  }

  #remember(document: Document): void {
    // The settings cannot wait, since it is each message that finds out whether they are needed.
    const canWait = document.texts === undefined && this.#parent !== undefined;
    if (canWait) {
      this.#unindexed.push(document);
    } else {
      this.#index(document);
    }

    if (this.#hasLossyNumbers) {
      for (const waiting of this.#unindexed) this.#index(waiting);
      this.#unindexed = [];
    }
  }

  /** Records every double of a document, the outermost first. */
  #index({ root, texts }: Document): void {
    // A loop over a set also visits what is added meanwhile, so this walks breadth first.
    const holders = new Set([root]);
    for (const holder of holders) {
      for (const [key, value] of Object.entries(holder)) {
        if (typeof value === "object" && value !== null) holders.add(value);
        if (typeof value !== "number") continue;

        const text = texts ? texts.get(holder)?.get(key) : JSON.stringify(value);
        // The program may have changed a document while it waited.
        if (text === undefined || Number(text) !== value) continue;
        this.#addOccurrence(value, { holder, key, text });
      }
    }
  }

  #addOccurrence(value: number, occurrence: Occurrence): void {
    let occurrences = this.#occurrences.get(value);
    if (occurrences === undefined) {
      // The parent is shared by all messages, so its occurrences of this double are copied and not added to.
      const inherited = this.#occurrencesOf(value)?.all ?? [];
      occurrences = new Occurrences(value);
      for (const each of [occurrence, ...inherited]) occurrences.add(each);
      this.#occurrences.set(value, occurrences);
    } else {
      occurrences.add(occurrence);
    }
    if (!occurrences.isLossless) this.#hasLossyNumbers = true;
  }
}
