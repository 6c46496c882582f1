/**
 * The limits on a config file that a running manager reloads. Some steps of reading block the event loop, and within
 * these limits each step is still short. 1,000 retention rules of five lines each have about 30,000 words and signs.
 */
import { InputError } from "../api/errors.ts";
import { type Dialect, SETTINGS_YAML } from "../documents/dialects.ts";

const MOST_MEBIBYTES = 1;
const MOST_WORDS = 100_000;
const WORD_OR_SIGN = /[^\s,:[\]{}"']+|\r\n?|[\n,:[\]{}"']/g;

export const LIVE_YAML: Dialect = { ...SETTINGS_YAML, mostAliased: 50_000 };

export function checkLiveLimits(text: string, file: string): void {
  const refuse = (limit: string): never => {
    throw new InputError(`${file} has more than ${limit}, which is too much to read while running: restart to use it`);
  };
  if (Buffer.byteLength(text) > MOST_MEBIBYTES * 2 ** 20) refuse(`${MOST_MEBIBYTES} MiB`);
  let words = 0;
  for (const _ of text.matchAll(WORD_OR_SIGN)) if (++words > MOST_WORDS) refuse(`${MOST_WORDS} words and signs`);
}
