// Remembers the totals that the page has seen, and works out rates from them. The host keeps no history.

/** @typedef {{ time: number, value: number }} Sample */

/** How far back a chart goes. */
export const HISTORY_MILLIS = 120_000;
/** Totals grow a commit at a time, so a rate is taken over this long. */
const SMOOTHING_MILLIS = 5000;

/** @type {Map<string, Sample[]>} */
const totalsBySeries = new Map();

/**
 * Adds a series' total, and gives its growth per second at each time that is remembered but the first.
 * @param {string} series Any text that names the series.
 * @param {Sample} total
 * @returns {Sample[]}
 */
export function ratesWith(series, total) {
  let totals = totalsBySeries.get(series) ?? [];
  const last = totals.at(-1);
  if (!last || total.time > last.time) {
    // A total falls when its state is reset, or when a series leaves the sum of the others.
    totals = last && total.value < last.value ? [total] : [...totals, total];
  }
  totals = totals.filter(({ time }) => time >= total.time - HISTORY_MILLIS);
  totalsBySeries.set(series, totals);

  return totals.slice(1).map((sample, indexBefore) => {
    const firstInReach = totals.findIndex(({ time }) => time >= sample.time - SMOOTHING_MILLIS);
    const earlier = totals[Math.min(firstInReach, indexBefore)] ?? sample;
    return { time: sample.time, value: ((sample.value - earlier.value) * 1000) / (sample.time - earlier.time) };
  });
}

/**
 * Forgets the series that have not been seen for as long as a chart goes back.
 * @param {number} now
 */
export function forgetOldSeries(now) {
  for (const [series, totals] of totalsBySeries) {
    if ((totals.at(-1)?.time ?? 0) < now - HISTORY_MILLIS) {
      totalsBySeries.delete(series);
    }
  }
}
