/** Replaces `RegExp` with one that gives the engine a translation of the patterns that need one. */

import { load } from "../archive.ts";
import { define } from "../define.ts";
import { memoize } from "../memo.ts";
import { guardFolding } from "./folding.ts";
import { engineFlags, needsTranslation, translate } from "./translate.mjs";

const EngineRegExp = RegExp;

/** It matches as its translation does, and shows the source and flags that the program gave. */
class TranslatedRegExp extends EngineRegExp {
  readonly #source: string;
  readonly #flags: string;

  /** `split`, `matchAll` and some libraries make a copy by calling this with an instance and flags, or with text. */
  constructor(pattern: RegExp | string, flags = (pattern as RegExp).flags ?? "", source?: string) {
    const original = source ?? (typeof pattern === "string" ? pattern : pattern.source);
    const translation = typeof pattern === "string" ? translationOf(`${flags}/${pattern}`, pattern, flags) : pattern;
    super(translation, engineFlags(flags));
    this.#source = original;
    this.#flags = flags;
    guardFolding(this, original, flags);
  }

  override get source(): string {
    return this.#source;
  }

  override get unicode(): boolean {
    return this.#flags.includes("u");
  }

  override get unicodeSets(): boolean {
    return this.#flags.includes("v");
  }
}

const translationOf = memoize((_key: string, source: string, flags: string): RegExp => {
  return new EngineRegExp(translate(load("regexpu-core"), source, flags), engineFlags(flags));
});

function construct(pattern: unknown, givenFlags: unknown, subclass?: typeof RegExp): RegExp {
  const isRegExp = pattern instanceof EngineRegExp;
  const source = isRegExp ? pattern.source : String(pattern === undefined ? "" : pattern);
  const flags = givenFlags === undefined ? (isRegExp ? pattern.flags : "") : String(givenFlags);
  if (!needsTranslation(source, flags)) {
    return subclass ? Reflect.construct(EngineRegExp, [source, flags], subclass) : new EngineRegExp(source, flags);
  }
  const translation = translationOf(`${flags}/${source}`, source, flags);
  if (subclass) return guardFolding(Reflect.construct(EngineRegExp, [translation], subclass), source, flags);
  return new TranslatedRegExp(translation, flags, source);
}

const UnicodeRegExp: typeof RegExp = new Proxy(EngineRegExp, {
  apply: (_target, _this, [pattern, flags]) =>
    pattern instanceof EngineRegExp && flags === undefined ? pattern : construct(pattern, flags),
  construct: (_target, [pattern, flags], newTarget) =>
    construct(pattern, flags, newTarget === UnicodeRegExp ? undefined : (newTarget as typeof RegExp)),
  // `split` and `matchAll` copy an expression with its species, and are fast only if that is the engine's own.
  get: (target, name, receiver) => Reflect.get(target, name, receiver === UnicodeRegExp ? target : receiver),
});
define(EngineRegExp.prototype, { constructor: UnicodeRegExp });
define(globalThis, { RegExp: UnicodeRegExp });
// `build/rewrite.mjs` uses it for the literals that it has translated.
define(globalThis, { WeirRegExp: TranslatedRegExp });
