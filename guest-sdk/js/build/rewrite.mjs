// Changes the syntax in a bundle that the component cannot mend or guard as it runs. Every line keeps its number.

import { parse } from "acorn";
import { simple as walk } from "acorn-walk";
import MagicString from "magic-string";
import rewritePattern from "regexpu-core";
import { engineFlags, needsTranslation, translate } from "../src/platform/unicode/translate.mjs";

/**
 * The globals that this adds calls of are in `src/platform/sandbox.ts` and `src/platform/unicode/regexp.ts`.
 * @param {string} code
 * @returns {string}
 */
export function rewrite(code) {
  const result = new MagicString(code);
  walk(parse(code, { ecmaVersion: "latest", sourceType: "module" }), {
    Literal({ regex, start, end }) {
      if (!regex || !needsTranslation(regex.pattern, regex.flags)) return;
      const { pattern, flags } = regex;
      const translation = new RegExp(translate(rewritePattern, pattern, flags), engineFlags(flags));
      result.update(start, end, `(new WeirRegExp(${translation}, "${flags}", ${JSON.stringify(pattern)}))`);
    },
    Function({ async, body }) {
      if (!async) return;
      if (body.type === "BlockStatement") {
        result.appendLeft(body.start + 1, "if (weirRefusesAsync()) return;");
      } else {
        // The body's place leaves out any parentheses around it, and this fits both inside and outside them.
        result.prependRight(body.start, "weirRefusesAsync() ? undefined : (").appendLeft(body.end, ")");
      }
    },
    ImportExpression({ start }) {
      result.update(start, start + "import".length, "weirImport");
    },
  });
  return result.toString();
}
