/**
 * JSON in which a number that is passed on keeps its value, or its message fails.
 *
 * An integer that a double cannot hold is read as a `bigint`. Any other number is a double, which has no identity, so
 * its digits are found again by its value and by where it stands.
 */

type Reviver = (this: object, key: string, value: unknown, context: { source: string }) => unknown;

// The engine has these two, which TypeScript's library lacks.
const { parse: nativeParse, rawJSON } = JSON as unknown as {
  parse(text: string, reviver?: Reviver): unknown;
  rawJSON(text: string): unknown;
};
const bigints = BigInt.prototype as { toJSON?: unknown };

/** Finds every number that would be written otherwise than it was read, and some harmless text. */
const FRAGILE = /(?:^|[:,[])\s*(?:-0\b|-?(?:[\d.]{16}|[\d.]+[eE]|\d+\.\d*0\b|0\.0{6}))/;
/** A double with no more digits than this may well be a constant, or the result of rounding. */
const ROUND_DIGITS = 15;

/** Makes the language's own `JSON` keep large integers too, since programs copy values with it. */
export function extendJson(): void {
  const toJSON = function (this: bigint): unknown {
    return rawJSON(String(this));
  };
  Object.defineProperty(bigints, "toJSON", { value: toJSON, writable: true, configurable: true });
  JSON.parse = ((text: string, reviver?: Reviver): unknown => {
    if (!/\d{16}/.test(text)) return nativeParse(text, reviver);
    return nativeParse(text, function (key, value, context) {
      const own = exact(value, context.source);
      return typeof reviver === "function" ? reviver.call(this, key, own, context) : own;
    });
  }) as typeof JSON.parse;
}

function exact(value: unknown, source: string): unknown {
  const isUnsafe = typeof value === "number" && !Number.isSafeInteger(value) && /^-?\d+$/.test(source);
  return isUnsafe ? BigInt(source) : value;
}

/** One text for all spellings of a number, such as `11e-1` for `1.10`. */
function normal(text: string): string {
  const [, sign, whole = "", fraction = "", exponent = "0"] = /^(-?)(\d+)\.?(\d*)(?:[eE](.+))?$/.exec(text) ?? [];
  const digits = whole + fraction;
  let end = digits.length;
  while (digits[end - 1] === "0") end -= 1;
  if (end === 0) return "0";
  return `${sign}${digits.slice(0, end).replace(/^0+/, "")}e${BigInt(exponent) + BigInt(whole.length - end)}`;
}

function isRound(value: number): boolean {
  return Number.isFinite(value) && Number(value.toPrecision(ROUND_DIGITS)) === value;
}

/** The number that a text stands for, if its double is written as another. */
function beyondDouble(value: number, text: string): string | undefined {
  if (text === String(value)) return undefined;
  const own = normal(text);
  if (!Number.isFinite(value)) return own;
  // Some languages write every double with 17 digits, and so 0.1 as 0.10000000000000001.
  const isSpelling = own === normal(String(value)) || (isRound(value) && own === normal(value.toPrecision(17)));
  return isSpelling ? undefined : own;
}

/** Where a double was read. */
interface Place {
  holder: object;
  key: string;
  text: string;
}

/** The numbers that were read as one double. */
class Readings {
  readonly places: Place[] = [];
  readonly #value: number;
  readonly #byHolder = new Map<object, Map<string, string>>();
  /** The outermost text of each name. */
  readonly #byName = new Map<string, string>();
  /** What they stand for. The double itself is `undefined`. */
  readonly #numbers = new Set<string | undefined>();
  #guarded = 0;

  constructor(value: number) {
    this.#value = value;
  }

  get isExact(): boolean {
    return this.#numbers.size === 1 && this.#numbers.has(undefined);
  }

  add(place: Place): void {
    const { holder, key, text } = place;
    this.places.push(place);
    this.#byHolder.set(holder, (this.#byHolder.get(holder) ?? new Map()).set(key, text));
    if (!this.#byName.has(key)) this.#byName.set(key, text);
    this.#numbers.add(beyondDouble(this.#value, text));
    if (this.#numbers.size === 1) return;
    for (const own of this.places.slice(this.#guarded)) guard(own, this.#value);
    this.#guarded = this.places.length;
  }

  /** How to write the double at a place. With no answer it is written as usual. */
  find(holder: object, key: string): string | undefined {
    const own = this.#byHolder.get(holder)?.get(key);
    if (this.#numbers.size > 1) {
      if (own !== undefined && Object.getOwnPropertyDescriptor(holder, key)?.get) return own;
      throw doubt(key, "a copy of any of several numbers that differ only past a double's digits");
    }
    const named = own ?? this.#byName.get(key);
    if (named !== undefined || this.isExact) return named;
    if (isRound(this.#value)) throw doubt(key, "a round number, or a copy of one that differs past a double's digits");
    return this.places[0]?.text;
  }
}

/** Gives a member a getter until it is assigned to, which shows that it is still what was read. */
function guard({ holder, key }: Place, value: number): void {
  if (!Object.is(Reflect.get(holder, key), value)) return;
  const set = function (this: object, assigned: unknown): void {
    Object.defineProperty(this, key, { value: assigned, writable: true, enumerable: true, configurable: true });
  };
  Reflect.defineProperty(holder, key, { get: () => value, set });
}

function doubt(key: string, what: string): RangeError {
  const advice = "leave it in place, or give it as text, as a `bigint` or with `JSON.rawJSON`";
  return new RangeError(`the output's \`${key}\` could be ${what}; ${advice}`);
}

/** A value that was read, with the texts of its doubles unless all are as they would be written. */
interface Parsed {
  root: object;
  texts?: Map<object, Map<string, string>>;
}

/** Remembers how the numbers of one message were written. */
export class Digits {
  /** Those of the settings, which every message can copy from. */
  readonly #inherited: Digits | undefined;
  /** What has no texts waits here until a number comes that it could be taken for. */
  #waiting: Parsed[] = [];
  readonly #readings = new Map<number, Readings>();
  readonly #bigints = new Set<bigint>();
  #isPlain: boolean;
  #isExact: boolean;

  constructor(inherited?: Digits) {
    this.#inherited = inherited;
    this.#isPlain = inherited === undefined || inherited.#isPlain;
    this.#isExact = inherited === undefined || inherited.#isExact;
  }

  parse(text: string): unknown {
    if (!FRAGILE.test(text)) {
      const root = { "": nativeParse(text) };
      this.#remember({ root });
      return root[""];
    }
    const [texts, read] = [new Map<object, Map<string, string>>(), this.#bigints];
    let root = {};
    const whole = nativeParse(text, function (key, value, { source }) {
      const own = exact(value, source);
      if (typeof own === "bigint") read.add(own);
      if (typeof own === "number") texts.set(this, (texts.get(this) ?? new Map()).set(key, source));
      // The last holder is the one that the engine puts around the whole value.
      root = this;
      return own;
    });
    this.#remember({ root, texts });
    return whole;
  }

  /** Throws for a number whose digits are in doubt. */
  stringify(value: unknown): string {
    if (this.#isPlain) return JSON.stringify(value) ?? "null";
    const digits = this;
    const replacer = function (this: object, key: string, own: unknown): unknown {
      // A program's own `toJSON` for a `bigint` must not turn the message's numbers into text.
      const given: unknown = Reflect.get(this, key);
      if (typeof given === "bigint" && digits.#hasRead(given)) return rawJSON(String(given));
      const text = typeof own === "number" ? digits.#readingsOf(own)?.find(this, key) : undefined;
      // A map has 0 and -0 under one key.
      return text !== undefined && Object.is(Number(text), own) ? rawJSON(text) : own;
    };
    return JSON.stringify(value, replacer) ?? "null";
  }

  #hasRead(value: bigint): boolean {
    return this.#bigints.has(value) || (this.#inherited ? this.#inherited.#hasRead(value) : false);
  }

  #readingsOf(value: number): Readings | undefined {
    return this.#readings.get(value) ?? (this.#inherited ? this.#inherited.#readingsOf(value) : undefined);
  }

  #remember(parsed: Parsed): void {
    this.#isPlain &&= !parsed.texts;
    if (parsed.texts || !this.#inherited) this.#index(parsed);
    else this.#waiting.push(parsed);
    if (this.#isExact) return;
    for (const waiting of this.#waiting) this.#index(waiting);
    this.#waiting = [];
  }

  /** The outermost numbers come first. */
  #index({ root, texts }: Parsed): void {
    const holders = new Set([root]);
    for (const holder of holders) {
      for (const [key, value] of Object.entries(holder)) {
        if (typeof value === "object" && value !== null) holders.add(value);
        if (typeof value !== "number") continue;
        // The program may have changed what was read earlier.
        const text = texts ? texts.get(holder)?.get(key) : JSON.stringify(value);
        if (text === undefined || Number(text) !== value) continue;
        this.#add(value, { holder, key, text });
      }
    }
  }

  #add(value: number, place: Place): void {
    const known = this.#readings.get(value);
    const inherited = known ? [] : (this.#readingsOf(value)?.places ?? []);
    const readings = known ?? new Readings(value);
    for (const own of [place, ...inherited]) readings.add(own);
    this.#readings.set(value, readings);
    this.#isExact &&= readings.isExact;
  }
}
