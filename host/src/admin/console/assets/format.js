// Formats numbers, times and JSON as text.

/** A string, an empty object or array, a punctuation mark, or white space. Numbers and words are left alone. */
const JSON_TOKEN = /"(?:[^"\\]|\\.)*"|\{\}|\[\]|[{}[\],:]|\s+/g;

/** @param {number} count */
export function formatNumber(count) {
  return count.toLocaleString("en");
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
  return `${(millis / 1000).toFixed(1)} s`;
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
