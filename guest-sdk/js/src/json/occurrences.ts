/** Decides which digits a double is written with, from the places where that double was read. */

import { isRound, numberLostByDouble } from "./decimal.ts";

/** A member of an object or an array that was read as a double. */
export interface Occurrence {
  /** The object or array. */
  holder: object;
  key: string;
  /** The number as it was written. */
  text: string;
}

/** The texts of numbers, by their holder and then by their key. */
export type TextsByHolder = Map<object, Map<string, string>>;

export function rememberText(texts: TextsByHolder, holder: object, key: string, text: string): void {
  const textsByKey = texts.get(holder) ?? new Map<string, string>();
  textsByKey.set(key, text);
  texts.set(holder, textsByKey);
}

/** All the places where one double was read. Their texts may differ, and may even stand for different numbers. */
export class Occurrences {
  readonly all: Occurrence[] = [];
  readonly #value: number;
  readonly #textsByHolder: TextsByHolder = new Map();
  /** For each key, the text of the outermost member that has it. */
  readonly #textsByKey = new Map<string, string>();
  /** The distinct numbers that the texts stand for. `undefined` is the double itself. */
  readonly #numbers = new Set<string | undefined>();
  /** The first this many of `all` have been given to `watchForAssignment`. */
  #watchedCount = 0;

  constructor(value: number) {
    this.#value = value;
  }

  /** Whether every text is only a spelling of the double, so that nothing is lost if it is written as usual. */
  get isLossless(): boolean {
    return this.#numbers.size === 1 && this.#numbers.has(undefined);
  }

  add(occurrence: Occurrence): void {
    const { holder, key, text } = occurrence;
    this.all.push(occurrence);
    rememberText(this.#textsByHolder, holder, key, text);
    if (!this.#textsByKey.has(key)) this.#textsByKey.set(key, text);
    this.#numbers.add(numberLostByDouble(this.#value, text));

    // Once the double stands for several numbers, only a member that is still in its place can be told apart.
    if (this.#numbers.size > 1) {
      for (const unwatched of this.all.slice(this.#watchedCount)) watchForAssignment(unwatched, this.#value);
      this.#watchedCount = this.all.length;
    }
  }

  /**
   * Returns the text for the double when it is written as `holder[key]`, or `undefined` if it is written as usual.
   * Throws if its digits are in doubt.
   */
  textFor(holder: object, key: string): string | undefined {
    const textInPlace = this.#textsByHolder.get(holder)?.get(key);
    if (this.#numbers.size > 1) {
      if (textInPlace !== undefined && isStillUnassigned(holder, key)) return textInPlace;
      throw ambiguityError(key, "a copy of any of several numbers that differ only past a double's digits");
    }

    const textUnderKey = textInPlace ?? this.#textsByKey.get(key);
    if (textUnderKey !== undefined) return textUnderKey;

    // The double has a new name, so it is either a copy or a number that the program made.
    if (this.isLossless) return undefined;
    if (isRound(this.#value)) {
      throw ambiguityError(key, "a round number, or a copy of one that differs past a double's digits");
    }
    return this.all[0]?.text;
  }
}

/** Gives a member a getter, which the first assignment replaces with a plain value. */
function watchForAssignment({ holder, key }: Occurrence, value: number): void {
  const isChangedAlready = !Object.is(Reflect.get(holder, key), value);
  if (isChangedAlready) return;
  Reflect.defineProperty(holder, key, {
    get: () => value,
    set(this: object, assigned: unknown): void {
      Object.defineProperty(this, key, { value: assigned, writable: true, enumerable: true, configurable: true });
    },
  });
}

/** Whether a member still has its getter from `watchForAssignment`, and so is what was read. */
function isStillUnassigned(holder: object, key: string): boolean {
  return Object.getOwnPropertyDescriptor(holder, key)?.get !== undefined;
}

function ambiguityError(key: string, candidates: string): RangeError {
  const advice = "leave it in place, or give it as text, as a `bigint` or with `JSON.rawJSON`";
  return new RangeError(`the output's \`${key}\` could be ${candidates}; ${advice}`);
}
