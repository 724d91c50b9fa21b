/** JSON in which a number that is passed on unchanged keeps its digits. */

type Reviver = (this: object, key: string, value: unknown, context: { source: string }) => unknown;

// The engine has these two, which TypeScript's library lacks.
const json = JSON as unknown as { parse(text: string, reviver: Reviver): unknown; rawJSON(text: string): unknown };

/** Finds every number that would be written otherwise than it was read, and some harmless text. */
const FRAGILE = /(?:^|[:,[])\s*(?:-0\b|-?(?:[\d.]{16}|[\d.]+[eE]|\d+\.\d*0\b|0\.0{6}))/;

interface Written {
  value: number;
  text: string;
}

/** Remembers how the numbers of one message were written. */
export class Digits {
  /** By the object or array that they were read into. */
  #byHolder = new Map<object, Map<string, Written>>();
  /** For those that were copied into another object: by name, of which the outermost is found first. */
  #byName = new Map<string, Written[]>();
  readonly #inherited: Digits | undefined;

  constructor(inherited?: Digits) {
    this.#inherited = inherited;
  }

  parse(text: string): unknown {
    if (!FRAGILE.test(text)) return JSON.parse(text);
    const read = new Map<object, Map<string, Written>>();
    const root = json.parse(text, function (key, value, { source }) {
      if (typeof value === "number") read.set(this, (read.get(this) ?? new Map()).set(key, { value, text: source }));
      return value;
    });
    const holders = [root];
    for (const holder of holders) {
      if (typeof holder !== "object" || holder === null) continue;
      for (const value of Object.values(holder)) holders.push(value);
      this.#remember(holder, read.get(holder) ?? new Map());
    }
    return root;
  }

  /** A `bigint` is written as a number. */
  stringify(value: unknown): string {
    if (this.#isEmpty()) {
      try {
        return JSON.stringify(value) ?? "null";
      } catch {
        // It has a `bigint`, or else the second try throws too.
      }
    }
    const digits = this;
    const replacer = function (this: object, key: string, own: unknown): unknown {
      if (typeof own === "bigint") return json.rawJSON(String(own));
      const text = typeof own === "number" ? digits.#find(this, key, own) : undefined;
      return text === undefined ? own : json.rawJSON(text);
    };
    return JSON.stringify(value, replacer) ?? "null";
  }

  #remember(holder: object, numbers: Map<string, Written>): void {
    this.#byHolder.set(holder, numbers);
    for (const [key, written] of numbers) {
      const namesakes = this.#byName.get(key);
      if (namesakes) namesakes.push(written);
      else this.#byName.set(key, [written]);
    }
  }

  #isEmpty(): boolean {
    return this.#byName.size === 0 && (this.#inherited === undefined || this.#inherited.#isEmpty());
  }

  #find(holder: object, key: string, value: number): string | undefined {
    const own = this.#byHolder.get(holder)?.get(key);
    const candidates = own ? [own] : (this.#byName.get(key) ?? []);
    const text = candidates.find((written) => Object.is(written.value, value))?.text;
    return text ?? (this.#inherited === undefined ? undefined : this.#inherited.#find(holder, key, value));
  }
}
