/**
 * The API server reads a pattern with Go's regexp package, which has less than JavaScript. A whole port of that package
 * is too much for every operator to load, so this file knows only the differences. The sandbox uses such a port, and
 * its tests check that it accepts what this file accepts.
 */

const ESCAPE = String.raw`\\[pP]\{[^}]*\}|\\x(?:[\da-fA-F]{2}|\{[\da-fA-F]+\})|\\.`;
const CHARACTER_CLASS = String.raw`\[(?:\\.|[^\]\\])*\]`;
const GROUP_START = String.raw`\(\?<?[=!]|\(\?<[^>]*>|\(`;
const REPEAT = String.raw`\{\d+(?:,\d*)?\}`;
const TOKENS = new RegExp(`${ESCAPE}|${CHARACTER_CLASS}|${GROUP_START}|${REPEAT}|.`, "gs");
/** Inside a character class, each match is one member, or the two ends of a range. */
const CLASS_MEMBERS = new RegExp(`(${ESCAPE}|.)(?:-(${ESCAPE}|.))?`, "gs");

const UNICODE_CATEGORY = "C[cfnos]?|L[lmotu]?|M[cen]?|N[dlo]?|P[cdefios]?|S[ckmo]?|Z[lps]?";
/** The escapes that both languages have: ASCII punctuation, NUL, some letters, hexadecimal, and Unicode's categories. */
const SHARED_ESCAPE = new RegExp(
  String.raw`^\\(?:[ -0:-@[-\x60{-~bBdDfnrsStvwW]|x.+|[pP]\{(?:${UNICODE_CATEGORY})\})$`,
);
const SHARED_GROUP_START = /^\((?:\?<\w+>)?$/;
const MOST_REPEATS = 1000;

/** The first part of a JavaScript pattern that Go would refuse or read otherwise. */
export function foreignPartOf(pattern: string): string | undefined {
  const tokens = pattern.match(TOKENS) ?? [];
  return tokens.map(foreignPartOfToken).find(Boolean) ?? excessiveRepeatIn(tokens);
}

function foreignPartOfToken(token: string): string | undefined {
  if (token.startsWith("\\")) return SHARED_ESCAPE.test(token) ? undefined : token;
  if (token.startsWith("(")) return SHARED_GROUP_START.test(token) ? undefined : token;
  return token.startsWith("[") ? foreignPartOfClass(token) : undefined;
}

function foreignPartOfClass(characterClass: string): string | undefined {
  const members = characterClass.replace(/^\[\^?|\]$/g, "");
  if (members === "") return characterClass;
  const isForeign = (member: string): boolean =>
    /^\\[bB]/.test(member) || (member.startsWith("\\") && !SHARED_ESCAPE.test(member));
  const isSet = (member: string): boolean => /^\\[dDsSwWpP]/.test(member);
  for (const [range, first = "", last = ""] of members.matchAll(CLASS_MEMBERS)) {
    const foreign = [first, last].find(isForeign);
    if (foreign) return foreign;
    // Go refuses a range that starts at a character and ends in a set, such as a-\d.
    if (isSet(last) && !isSet(first)) return range;
  }
  return undefined;
}

/** Go limits the count of a repeat, and multiplies the counts of repeats that are nested. */
function excessiveRepeatIn(tokens: readonly string[]): string | undefined {
  const enclosingGroups: number[] = [];
  let mostInGroup = 1;
  let mostInLastItem = 1;
  for (const token of tokens) {
    if (token.startsWith("(")) {
      enclosingGroups.push(mostInGroup);
      mostInGroup = 1;
      mostInLastItem = 1;
    } else if (token === ")") {
      mostInLastItem = mostInGroup;
      mostInGroup = enclosingGroups.pop() ?? 1;
    } else if (/^\{\d/.test(token)) {
      mostInLastItem *= Math.max(1, ...token.split(/\D/).map(Number));
      if (mostInLastItem > MOST_REPEATS) return token;
    } else {
      mostInLastItem = 1;
    }
    mostInGroup = Math.max(mostInGroup, mostInLastItem);
  }
  return undefined;
}
