/** The API server reads a pattern with Go's RE2, which has less than JavaScript. */

const TOKENS = /\\[pP]\{[^}]*\}|\\.|\(\?<?[=!]|\[\^?\]|\{\d+(?:,\d*)?\}/gs;
const SHARED_ESCAPE = /^\\(?:[^a-zA-Z1-9]|[bBdDfnrsStvwWx]|[pP]\{[A-Z][a-z]?\})$/;
const MOST_REPEATS = 1000;

/** The first part of a pattern that Go would refuse or read otherwise. */
export function foreignPartOf(pattern: string): string | undefined {
  return pattern.match(TOKENS)?.find((token) => {
    if (token.startsWith("\\")) return !SHARED_ESCAPE.test(token);
    return !token.startsWith("{") || token.split(/\D/).some((count) => Number(count) > MOST_REPEATS);
  });
}
