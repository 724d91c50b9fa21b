// What a stream's author would write.

import Ajv from "ajv";
import addFormats from "ajv-formats";
import { Buffer } from "buffer";
import { DateTime } from "luxon";
import { z } from "zod";

const validate = addFormats(new Ajv({ allErrors: true })).compile({
  type: "object",
  required: ["id"],
  properties: {
    name: { type: "string", pattern: "^\\p{Lu}\\p{L}+$" },
    email: { type: "string", format: "email" },
    at: { type: "string", format: "date-time" },
    site: { type: "string", format: "url" },
  },
});
const Customer = z.object({ id: z.uuid(), email: z.email(), at: z.iso.datetime(), mood: z.emoji(), site: z.url() });
const GOOD = {
  id: "93024f6a-2124-4819-953a-997cf941256f",
  name: "Évry",
  email: "a@example.com",
  at: "2031-04-09T10:00:00Z",
  mood: "😀",
  site: "https://example.com/a",
};
const BAD = { name: "évry", email: "a", at: "2031-02-30T10:00:00Z", mood: "x", site: "x" };

const awaited = await (async () => (await Promise.all([Promise.resolve(1), 2])).join())();

const decode = (label, ...bytes) => new TextDecoder(label).decode(Uint8Array.from(bytes));
const segments = (granularity, text) => [...new Intl.Segmenter("en", { granularity }).segment(text)];
const nameOf = (locale, type, code) => new Intl.DisplayNames(locale, { type }).of(code);

export const examples = {
  dates: [
    () => new Date(0).toLocaleTimeString("en-GB", { timeZone: "Asia/Tokyo" }),
    () => [new Date(0).toLocaleString(), String(new Date(0)), new Date(Number.NaN).toLocaleString()],
    () => new Date(0).toLocaleString("default", { month: "long" }),
    () => new Date(0).toLocaleString("en", { timeZone: "Mars/Olympus" }),
    () => new Date(0).toLocaleString("en", { month: "wide" }),
    () => new Date(0).toLocaleString("en_US"),
    () => new Date(8.64e15).toLocaleString("en", { timeZone: "Asia/Tokyo" }),
    () => Intl.DateTimeFormat().resolvedOptions(),
    () => [0, 1e12].map(new Intl.DateTimeFormat(["en-GB", "de"]).format),
    () => Intl.DateTimeFormat.supportedLocalesOf(["de-DE", "en"]),
    () => Intl.supportedValuesOf("timeZone").includes("Europe/Brussels"),
    // The clocks go forward at this moment.
    () => [-1, 0].map((ms) => new Date(1932598800000 + ms).toLocaleString("de", { timeZone: "Europe/Brussels" })),
  ],
  luxon: [
    () => DateTime.fromISO("2031-04-09T10:00:00Z").setZone("Asia/Tokyo").toISO(),
    () => DateTime.fromISO("2031-03-30T01:30", { zone: "Europe/Brussels" }).plus({ hours: 1 }).toISO(),
    () => DateTime.fromMillis(0, { zone: "America/New_York", locale: "de" }).toFormat("cccc d MMMM yyyy, ZZZZZ"),
  ],
  numbers: [
    () => (1234.5).toLocaleString("de-DE"),
    () => (1234.5).toLocaleString("ar-EG"),
    () => [-0, Number.NaN, Number.POSITIVE_INFINITY, 2n ** 70n].map((number) => number.toLocaleString()),
    () => [1234.5, null, new Date(0)].toLocaleString("de"),
    () => Float64Array.of(1234.5).toLocaleString("de"),
    () => [1, 1000].map(Intl.NumberFormat("en-GB", { style: "currency", currency: "GBP" }).format),
    () => new Intl.NumberFormat("de-DE").formatToParts(-1234.5),
    () => new Intl.NumberFormat("de-DE").resolvedOptions().locale,
    () => new Intl.NumberFormat("en", { style: "currency" }),
    () => new Intl.NumberFormat("en", { roundingMode: "halfEven", maximumFractionDigits: 0 }).format(2.5),
  ],
  names: [
    () => Intl.getCanonicalLocales(["EN-us", "de"]),
    () => [nameOf("en", "region", "BE"), nameOf("de", "region", "US"), nameOf("en", "currency", "EUR")],
    () => [nameOf("en", "language", "nl"), nameOf("en-GB", "language", "fr-CA"), nameOf("fr", "script", "Cyrl")],
  ],
  segments: [
    () => segments("grapheme", "e\u0301👨‍👩‍👧🇧🇪한\r\n").map(({ segment, index }) => [segment, index]),
    () => segments("word", "It's 3.5 café, ok?").map(({ segment, isWordLike }) => [segment, isWordLike]),
    () => segments("sentence", "One. Two? Three").map(({ segment }) => segment),
  ],
  sorting: [
    () => "Ä".localeCompare("b", "de"),
    () => ["z", "Ä", "a", "chata", "hrad", "cena"].sort(new Intl.Collator("cs").compare),
    () => ["z", "Ä", "a"].sort(Intl.Collator("sv").compare),
    () => new Intl.Collator("de", { numeric: true }).resolvedOptions(),
  ],
  patterns: [
    () => "café crème".match(/\p{L}+/gu),
    () => [..."Évry, Αθήνα".matchAll(/(?<first>\p{Lu})\p{Ll}+/dgu)].map((match) => [match.groups, match.indices]),
    () => "Crème".normalize("NFD").replace(/\p{Diacritic}/gu, ""),
    () => ["aéb1".match(/[\p{L}--[a-z]]/gv), "aéB".match(/[\p{L}&&\p{ASCII}]/gv), "abc".match(/[[a-z]--[b]]/gv)],
    () => ["👨‍👩‍👧 🇧🇪".match(/\p{RGI_Emoji}/gv), "ÉA".match(/[éa]/giv), /(?<it>\p{L})\k<it>/iu.test("éÉ")],
    () => ["[\\p{L}--[a-z]]", "[[a-z]--[b]]"].map((source) => "aéb".match(new RegExp(source, "gv"))),
    () => [
      /évry/i.test("ÉVRY"),
      /k/iu.test("\u212a"),
      /𐐀/iu.test("𐐨"),
      "a/b".split(/[/\p{S}]/u),
      /\p{L}\//u.test("a/"),
    ],
    () => [/\p{L}/giu, /\p{L}/v].map((pattern) => [pattern.source, pattern.flags, pattern instanceof RegExp]),
    () => [new RegExp(/\p{L}/u, "gu").flags, RegExp(/a/g).flags, new RegExp().source, /a/.constructor === RegExp],
    () => new (class extends RegExp {})(String.raw`\p{L}`, "u").test("é"),
    () => structuredClone(/\p{L}/u).test("é"),
  ],
  encodings: [
    () => [decode("iso-8859-2", 0xb1), decode("koi8-r", 0xc1), decode("shift_jis", 0x82, 0xa0), decode("latin1", 0xe9)],
    () => [decode("gbk", 0xd6, 0xd0), decode("utf-16le", 65, 0), decode("utf-8", 0xef, 0xbb, 0xbf, 65, 0xff)],
    () => decode("nonsense", 65),
    () => [...new TextEncoder().encode("é😀\ud800")],
    () => [btoa("é"), atob("6Q"), Buffer.from("é😀").toString("base64")],
    () => [new URL("../é?a=é b", "http://bücher.example/a/b").href, String(new URLSearchParams({ a: "é &" }))],
    () => [URL.canParse("x"), URL.canParse("x", "http://example.com")],
    () => [...structuredClone(new Map([[1, { at: new Date(0), set: new Set([1]).size }]]))],
    () => [crypto.randomUUID().length, crypto.getRandomValues(new Uint8Array(4)).length],
  ],
  ajv: [GOOD, BAD].map((customer) => () => [validate(customer), validate.errors]),
  zod: [GOOD, BAD].map((customer) => () => {
    const { data, error } = Customer.safeParse(customer);
    return data ?? error.issues.map(({ path, message }) => [path, message]);
  }),
  "the top level": [() => awaited],
};
