/**
 * Fails the current message for something that a part cannot do.
 *
 * The message fails even if the program catches the error. Node.js would not have thrown it, so the program would go
 * on to a different answer with no sign.
 */

export const current: { isInMessage: boolean; refusal: Error | undefined } = { isInMessage: false, refusal: undefined };

/** Fails the message, and lets the program go on. */
export function noteRefusal(sentence: string): Error {
  const error = new Error(sentence);
  current.refusal ??= error;
  return error;
}

export function refuse(sentence: string): never {
  throw noteRefusal(sentence);
}
