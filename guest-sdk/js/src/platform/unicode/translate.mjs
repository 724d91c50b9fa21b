// Rewrites the regular expressions that the engine refuses or gets wrong without ICU. The build does so for literals,
// and the component for `new RegExp`.

/**
 * The engine lacks `\p`, the operations on sets of the flag `v`, and the way in which `u` and `v` ignore case.
 * @param {string} source
 * @param {string} flags
 * @returns {boolean}
 */
export function needsTranslation(source, flags) {
  return flags.includes("v") || (flags.includes("u") && (flags.includes("i") || /\\p/i.test(source)));
}

/**
 * The flags that go with a translation.
 * @param {string} flags
 * @returns {string}
 */
export function engineFlags(flags) {
  return flags.replace(/[uv]/, flags.includes("i") ? "" : "u");
}

/**
 * @param {typeof import("regexpu-core").default} rewritePattern
 * @param {string} source
 * @param {string} flags
 * @returns {string}
 */
export function translate(rewritePattern, source, flags) {
  try {
    return rewritePattern(source, flags, {
      unicodePropertyEscapes: "transform",
      unicodeSetsFlag: "transform",
      // Only then does regexpu-core spell out the other cases of each letter.
      unicodeFlag: flags.includes("i") && "transform",
    });
  } catch (error) {
    throw new SyntaxError(`Invalid regular expression: /${source}/${flags}: ${/** @type {Error} */ (error).message}`);
  }
}
