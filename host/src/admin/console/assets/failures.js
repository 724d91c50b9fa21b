// Counts a part's failures, and says where they can be seen.

/** @import { Part } from "./api.js" */
import { address } from "./route.js";

/**
 * How many commands a part has found invalid.
 * @param {Part} part
 */
export function invalidCommands(part) {
  const invalid = Object.entries(part.counts).filter(([subpart]) => subpart.startsWith("invalid-command."));
  return invalid.reduce((total, [, count]) => total + count, 0);
}

/**
 * @param {string} application
 * @param {string} [part]
 */
export function deadLettersAddress(application, part) {
  return address("dead-letters", "", { application, ...(part && { part }) });
}

/**
 * @param {string} application
 * @param {string} [part]
 */
export function failedTracesAddress(application, part) {
  return address("traces", "", { application, ...(part && { part }), failed: "yes" });
}

/**
 * Every dead letter is kept, and only some messages are traced. So traces are for the failures that leave no letter.
 * @param {string} application
 * @param {Part} part
 */
export function failuresAddress(application, part) {
  const areAllDeadLetters = part.skipped + invalidCommands(part) === 0;
  return (areAllDeadLetters ? deadLettersAddress : failedTracesAddress)(application, part.name);
}
