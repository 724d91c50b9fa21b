// A message names either a question that Node.js answers too, or a mistake.

import { stream } from "weir-guest";
import { mistakes } from "./mistakes.js";
import { answer } from "./questions.js";

export default stream((message, cx) => {
  if (message.mistake) return mistakes[message.mistake](cx);
  cx.emit({ ...message, answer: answer(message) });
});
