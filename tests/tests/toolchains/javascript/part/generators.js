// Each generator draws a function and its arguments.

export class Random {
  constructor(seed) {
    this.state = 12345 + seed * 7919;
  }

  below(limit) {
    this.state = (this.state * 48271) % 2147483647;
    return Math.floor((this.state / 2147483647) * limit);
  }

  pick(...choices) {
    return choices[this.below(choices.length)];
  }

  /** Half of the time, it is `undefined`. */
  maybe(...choices) {
    return this.below(2) ? this.pick(...choices) : undefined;
  }

  text(alphabet, maximumLength) {
    return Array.from({ length: 1 + this.below(maximumLength) }, () => this.pick(...alphabet)).join("");
  }

  time(fromYear, toYear) {
    return Date.UTC(fromYear + this.below(toYear - fromYear), 0) + this.below(365 * 86400) * 1000 + this.below(1000);
  }
}

const LOCALES = [undefined, "en", "en-US", "en-GB", "de", "de-DE", "fr", "sv-SE", "cs", "ja"];
const TEXT = ["narrow", "short", "long"];
const NUMBER = ["numeric", "2-digit"];
const STYLE = ["full", "long", "medium", "short"];
/** Their rules are the same in every recent version of IANA's database. */
const ZONES = (
  "UTC Asia/Tokyo Europe/Brussels Europe/London Europe/Dublin America/New_York America/Los_Angeles Asia/Kolkata " +
  "America/Sao_Paulo Australia/Lord_Howe Pacific/Chatham Pacific/Apia Asia/Kathmandu America/St_Johns Etc/GMT+5 " +
  "Europe/Moscow Europe/Istanbul Africa/Johannesburg America/Indiana/Knox US/Eastern europe/kyiv"
).split(" ");
const NUMBERS = [0, 1, -1, 2, 1.005, 2.5, 21, 1234.5, 999999, -98765432.1, 0.000123, "9007199254740993"];
const LETTERS = "aAbcChHdeEsSzZoO019 -_.äÄåÅöéÉèêñçčøłæÆßœﬁжЖйαάΩ中文한글😀€\u0301";
const UNSTABLE =
  "ae sÅÅΩéậợǆﬁ½①㌀한글ガｶﾞẛ𝐀\u0301\u0323\u0302\u0307\u031b\u0345\u0344\u0958\u093c\u1100\u1161\u11a8\u09c7\u09be";
const PATTERNS = String.raw`\p{L}+ \P{L} \p{Lu}\p{Ll} \p{Script=Greek} [^\p{N}\s]+ \p{Emoji_Presentation} [\p{Sc}\d]
  (?<=\p{Lu})\p{L} é+ [а-я]+ k|ſ σ 𐐀 [^k] \w+ . (?:) \p{Nonsense}`.split(/\s+/);

function dateFields(random) {
  const date = {
    weekday: random.maybe(...TEXT),
    era: random.maybe(undefined, undefined, ...TEXT),
    year: random.maybe(...NUMBER),
    month: random.maybe(...NUMBER, ...TEXT),
    day: random.maybe(...NUMBER),
  };
  const time = {
    hour: random.pick(...NUMBER),
    minute: random.maybe(...NUMBER),
    second: random.maybe(...NUMBER),
    fractionalSecondDigits: random.maybe(undefined, undefined, 1, 2, 3),
  };
  const timeZoneName = random.maybe(undefined, "short", "long", "shortOffset", "longOffset");
  return { ...random.pick(date, time, { ...date, ...time }), timeZoneName };
}

function dateOptions(random) {
  const styles = { dateStyle: random.maybe(...STYLE), timeStyle: random.maybe(...STYLE) };
  const clock = random.maybe({ hour12: true }, { hour12: false }, { hourCycle: "h23" }, { hourCycle: "h11" });
  return { ...random.pick(styles, dateFields(random), dateFields(random)), ...clock, timeZone: random.pick(...ZONES) };
}

function numberOptions(random) {
  const currency = {
    style: "currency",
    currency: random.pick("USD", "EUR", "JPY", "GBP", "KWD"),
    currencyDisplay: random.maybe("code", "name", "narrowSymbol"),
    currencySign: random.maybe("accounting"),
  };
  const unit = {
    style: "unit",
    unit: random.pick("liter", "kilometer-per-hour", "megabyte", "celsius", "day"),
    unitDisplay: random.maybe(...TEXT),
  };
  const compact = { notation: "compact", compactDisplay: random.maybe("long") };
  const digits = random.maybe(
    { minimumFractionDigits: 0, maximumFractionDigits: 1 },
    { minimumFractionDigits: 2, maximumFractionDigits: 2 },
    { maximumSignificantDigits: 3 },
    { minimumIntegerDigits: 3, useGrouping: false },
  );
  const kinds = [{}, currency, unit, compact, { ...currency, ...compact }, { ...unit, ...compact }];
  const kind = random.pick(...kinds, { style: "percent" }, { notation: random.pick("scientific", "engineering") });
  return { ...kind, ...digits, signDisplay: random.maybe(undefined, "always", "exceptZero") };
}

export const generators = {
  "Date's methods": (random) => [
    (method, time, locale, options) => new Date(time)[method](locale, options),
    random.pick("toLocaleString", "toLocaleDateString", "toLocaleTimeString"),
    random.time(1960, 2060),
    random.pick(...LOCALES, "ar-EG"),
    dateOptions(random),
  ],
  DateTimeFormat: (random) => [
    (time, locale, options) => {
      const format = new Intl.DateTimeFormat(locale, options);
      const { locale: tag, timeZone, hourCycle } = format.resolvedOptions();
      return [format.formatToParts(time), tag, timeZone, hourCycle];
    },
    random.time(1960, 2060),
    random.pick(...LOCALES),
    dateOptions(random),
  ],
  "the far past and future": (random) => [
    (time, timeZone) => new Date(time).toLocaleString("en-GB", { timeZone, era: "short" }),
    random.pick(random.time(-500, 1800), random.time(1850, 1970), random.time(2030, 2600), random.time(2600, 9000)),
    random.pick(...ZONES),
  ],
  numbers: (random) => [
    (number, locale, options) => (typeof number === "string" ? BigInt(number) : number).toLocaleString(locale, options),
    random.pick(...NUMBERS),
    random.pick(...LOCALES),
    numberOptions(random),
  ],
  "plurals, relative times and lists": (random) => [
    (locale, number, style, unit) => [
      new Intl.PluralRules(locale).select(number),
      new Intl.PluralRules(locale, { type: "ordinal" }).select(Math.trunc(number)),
      new Intl.RelativeTimeFormat(locale, { style, numeric: "auto" }).format(number, unit),
      new Intl.ListFormat(locale, { style }).format(["a", "b", "c"]),
    ],
    random.pick(...LOCALES),
    random.pick(0, 1, -1, 2, 3, 22, 1234.5),
    random.pick(...TEXT),
    random.pick("day", "years", "week", "second"),
  ],
  sorting: (random) => [
    (texts, locale, options) => texts.toSorted((a, b) => a.localeCompare(b, locale, options)),
    Array.from({ length: 12 }, () => random.text(random.pick(LETTERS, "aAäÄáeEéè", "cChHsSß", "a0129-"), 4)),
    random.pick(undefined, "en-GB", "de", "fr", "sv", "cs"),
    random.maybe({ numeric: true }, { sensitivity: "base" }, { sensitivity: "accent" }, { ignorePunctuation: true }),
  ],
  normalization: (random) => [
    (text) => ["NFC", "NFD", "NFKC", "NFKD"].map((form) => text.normalize(form)),
    random.text(UNSTABLE, 12),
  ],
  case: (random) => [
    (text, locale) => [text.toLowerCase(), text.toLocaleLowerCase(locale), text.toLocaleUpperCase(locale)],
    random.text("ΣΣσΑα .'\u0301IİıißǅÉ𐐀ŉ", 8),
    random.pick(undefined, "tr", "de", "az-AZ"),
  ],
  patterns: (random) => [
    (source, flags, text) => {
      const pattern = new RegExp(source, flags);
      return [String(pattern), text.replace(pattern, "<$&>"), text.split(pattern), pattern.exec(text)];
    },
    random.pick(...PATTERNS),
    random.pick("u", "gu", "iu", "giu"),
    random.text("aAkK\u212asſéÉжЖσςΣ1 €😀𐐀𐐨", 10),
  ],
};
