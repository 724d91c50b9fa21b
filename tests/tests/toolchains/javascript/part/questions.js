// What both Node.js and the component are asked. An answer is a list of lines, each of which shows its own input.

import { examples } from "./examples.js";
import { generators, Random } from "./generators.js";

/** So many samples fit well within the time limit of one call. */
const SAMPLES_PER_QUESTION = 10;
const QUESTIONS_PER_GENERATOR = 40;

/** The rules for these moments are the same in every recent version of IANA's database. */
const PAST_MOMENTS = [1985, 2000, 2005, 2020].flatMap((year) => [Date.UTC(year, 0, 15), Date.UTC(year, 6, 15)]);

export function questions() {
  const seeds = Array.from({ length: QUESTIONS_PER_GENERATOR }, (_, seed) => seed);
  return [
    ...Object.keys(examples).map((example) => ({ example })),
    ...Object.keys(generators).flatMap((generator) => seeds.map((seed) => ({ generator, seed }))),
    ...Intl.supportedValuesOf("timeZone").map((timeZone) => ({ timeZone })),
  ];
}

/** Engines word their errors differently, so only the type counts. */
function outcome(compute) {
  try {
    return JSON.stringify(compute());
  } catch (error) {
    return error.name;
  }
}

export function answer({ example, generator, seed, timeZone }) {
  if (timeZone) {
    return PAST_MOMENTS.map((time) => new Date(time).toLocaleString("en-GB", { timeZone, timeZoneName: "long" }));
  }
  if (example) return examples[example].map((compute, index) => `${index}: ${outcome(compute)}`);
  const random = new Random(seed);
  return Array.from({ length: SAMPLES_PER_QUESTION }, () => {
    const [compute, ...input] = generators[generator](random);
    return `${JSON.stringify(input)}: ${outcome(() => compute(...input))}`;
  });
}
