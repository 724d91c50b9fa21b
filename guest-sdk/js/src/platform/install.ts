/**
 * Gives the engine what programs expect of Node.js and browsers, and refuses by name what it cannot have.
 * The engine is built without ICU. `build.mjs` imports this before the author's modules.
 */

// This comes first, since the other modules have literals that need it.
import "./unicode/regexp.ts";
import { define } from "./define.ts";
import { installIntl } from "./intl/install.ts";
import { installSandbox } from "./sandbox.ts";
import { toLocaleLowerCase, toLocaleUpperCase, toLowerCase } from "./unicode/case.ts";
import { normalize } from "./unicode/normalize.ts";

function parseUrl(url: string, base?: string): URL | null {
  try {
    return base === undefined ? new URL(url) : new URL(url, base);
  } catch (error) {
    if (error instanceof TypeError) return null;
    throw error;
  }
}

/** The engine gives the zone's short name. */
function withLongZoneName(original: () => string): () => string {
  return function (this: Date) {
    return original.call(this).replace("(UTC)", "(Coordinated Universal Time)");
  };
}

installIntl();
installSandbox();
define(String.prototype, { normalize, toLowerCase, toLocaleLowerCase, toLocaleUpperCase });
define(URL, { parse: parseUrl, canParse: (url: string, base?: string) => parseUrl(url, base) !== null });
define(Date.prototype, {
  toString: withLongZoneName(Date.prototype.toString),
  toTimeString: withLongZoneName(Date.prototype.toTimeString),
});
