// Prints each question with Node.js's answer, as JSON lines. Run it with TZ=UTC and LC_ALL=en_US.

import { answer, questions } from "./part/questions.js";

for (const question of questions()) console.log(JSON.stringify({ ...question, answer: answer(question) }));
