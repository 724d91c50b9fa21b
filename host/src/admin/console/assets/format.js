// Formats numbers, times and JSON as text.

/** A string, an empty object or array, a punctuation mark, or white space. Numbers and words are left alone. */
const JSON_TOKEN = /"(?:[^"\\]|\\.)*"|\{\}|\[\]|[{}[\],:]|\s+/g;

/** @param {number} count */
export function formatNumber(count) {
  return count.toLocaleString("en");
}

/**
 * A measured value, with two decimals unless it is small.
 * @param {number} value
 */
export function formatAmount(value) {
  const size = Math.abs(value);
  if (size >= 1e15 || (size > 0 && size < 1e-6)) {
    return value.toExponential(2);
  }
  return value.toLocaleString("en", size < 1 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 2 });
}

/**
 * A time as in "25 ms", "2.5 s" or "15 min".
 * @param {number} seconds
 */
export function formatSeconds(seconds) {
  const size = Math.abs(seconds);
  if (size < 1) {
    return `${formatAmount(seconds * 1000)} ms`;
  }
  if (size < 120) {
    return `${formatAmount(seconds)} s`;
  }
  return size < 3600 ? `${formatAmount(seconds / 60)} min` : `${formatAmount(seconds / 3600)} h`;
}

/**
 * A time lag in whole units, as in "4 s", "15 min" or "3 days".
 * @param {number} millis
 */
export function formatLag(millis) {
  const seconds = Math.floor(millis / 1000);
  if (seconds < 120) {
    return `${seconds} s`;
  }
  if (seconds < 2 * 3600) {
    return `${Math.floor(seconds / 60)} min`;
  }
  const hours = Math.floor(seconds / 3600);
  return hours < 48 ? `${hours} h` : formatCount(Math.floor(hours / 24), "day");
}

/**
 * A count with its noun, as in "1 event" or "2 events".
 * @param {number} count
 * @param {string} noun
 */
export function formatCount(count, noun) {
  return `${formatNumber(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/**
 * A rate as in "2.5/s", "250/s" or "2.5K/s".
 * @param {number} perSecond
 */
export function formatRate(perSecond) {
  if (perSecond > 0 && perSecond < 0.1) {
    return `${perSecond.toLocaleString("en", { maximumSignificantDigits: 2 })}/s`;
  }
  const maximumFractionDigits = perSecond < 10 || perSecond >= 1000 ? 1 : 0;
  return `${perSecond.toLocaleString("en", { notation: "compact", maximumFractionDigits })}/s`;
}

/** @param {number} millis */
export function formatDuration(millis) {
  if (millis < 10) {
    return `${millis.toFixed(2)} ms`;
  }
  if (millis < 1000) {
    return `${millis.toFixed(0)} ms`;
  }
  return millis < 120_000 ? `${(millis / 1000).toFixed(1)} s` : formatSeconds(millis / 1000);
}

/**
 * The local time to the millisecond, after the date unless that is today.
 * @param {number | string} when
 */
export function formatTime(when) {
  const date = new Date(when);
  const time = date.toLocaleTimeString("en-GB", {
    hour: "2-digit",
    minute: "2-digit",
    second: "2-digit",
    fractionalSecondDigits: 3,
  });
  const isToday = date.toDateString() === new Date().toDateString();
  return isToday ? time : `${date.toLocaleDateString()} ${time}`;
}

/**
 * Indents JSON without parsing it, which would round its numbers.
 * @param {string} json
 */
export function indentJson(json) {
  let depth = 0;
  const newline = () => `\n${"  ".repeat(Math.max(depth, 0))}`;
  return json.replace(JSON_TOKEN, (token) => {
    switch (token) {
      case "{":
      case "[":
        depth += 1;
        return token + newline();
      case "}":
      case "]":
        depth -= 1;
        return newline() + token;
      case ",":
        return token + newline();
      case ":":
        return ": ";
      default:
        return token.trim();
    }
  });
}
