/** Short YAML texts, valid or not, put together from the pieces on which readers disagree. Each starts with a key. */
import fc from "fast-check";

const one = (...pieces) => fc.constantFrom(...pieces);
const some = (most, ...pieces) => fc.string({ unit: one(...pieces), minLength: 1, maxLength: most });
const joined = (...parts) => fc.tuple(...parts).map((texts) => texts.join(""));

const opening = one("a: ", "a:\n  b: ", "a:\n- ", "a:\n  - b: ");
const ending = one("", "\nz: 1", " #c", "#c");
const inQuotes = (text) => one('"', "'", "").chain((quote) => joined(one(quote), text, one(quote)));

const LONG = ["9223372036854775807", "18446744073709551615", "9007199254740993", "00000"];
const number = some(5, ..."00112789__..+-eExXobaF:", "0x", "0o", "0b", "inf", "nan", ...LONG);
const word = some(3, ..."yYnNoO~=<", "es", "ES", "ff", "FF", "ull", "ULL", "true", "True", "false", "2030-01-01");
const scalar = fc.oneof(number, number, word);

export const scalars = fc.oneof(
  joined(one("a: ", "a: ", "a: !!float ", "a: !!int ", "a: !!bool ", "a: !!str "), scalar),
  joined(scalar, one(": a")),
);

const BLOCK_LINES = ["\n", " \n", "   \n", "       \n", "  x\n", "     x\n", "     x y \n", "       x\n", "     \tx\n"];
const FLOW_PIECES = [
  "x",
  "y",
  ",",
  ", ",
  ", ",
  ": ",
  ":",
  " ",
  "\n",
  "\n   ",
  "[x]",
  "{x: 1}",
  '"q"',
  "-",
  "?",
  " #c\n",
];
const ESCAPES = ["\\", "\\n", "\\ ", "\\'", "''", '\\"', "\\x41", "\\_", "\\/", "\\\n"];
const LINE_ENDS = ["\n  ", "\n", "\u2028", "\u2028  ", "\u2029  ", "\x85", "\x85  ", "\r", "\r\n  "];

const line = joined(
  one("\n", "\n", "\n  ", "\n  ", "\n    ", "\n\t"),
  one("a:", "b:", "c:", "-", "- a:", "- -", "?", ":", "'k':", "<<:", "<<:", "&k b:"),
  one(" ", " ", " ", "\t"),
  one("", "", "x", "1", "[x]", "{b: 1}", "[x,\ny]", '"q\nr"', "#c", "&k", "&k {c: 2}", "*k", "[*k]", "!!str", "|", "~"),
);

export const syntax = {
  "block scalars": joined(
    opening,
    one("|", ">"),
    one("\n", "-\n", "+\n", "2\n", "1-\n", "+2\n", " #c\n"),
    some(5, ...BLOCK_LINES, "\t\n", "# c\n"),
    one("", "z: 1", "  "),
  ),
  "quoted and plain scalars": joined(
    opening,
    inQuotes(some(7, ..."xy  \t\n#", "\n  ", "\n     ", ": ", "- ", ...ESCAPES)),
    ending,
  ),
  "line ends": fc.oneof(
    joined(opening, inQuotes(some(6, ..."xy \\#\xa0", ...LINE_ENDS)), ending),
    joined(one("a: |\n  ", "a: >\n  ", "a: |+\n  "), some(6, ..."xy \\\xa0", ...LINE_ENDS)),
  ),
  "flow collections": one("[]", "{}").chain(([open, close]) =>
    joined(opening, one(open), some(5, ...FLOW_PIECES), one(close), ending),
  ),
  "keys, anchors and merges": joined(one("a: &k {a: 0, b: 0}\nb:", "a:"), fc.string({ unit: line, maxLength: 3 })),
};

/** Whole files, in which `Y` stands for an object in YAML and `J` for one in JSON. */
export const streams = fc.oneof(
  joined(one("", "\ufeff", " \n"), one("J"), some(4, "J", "J\n", "\n", " ", "\n---\nY", "\n# c\n")),
  joined(
    one("Y", "\ufeffY", "# c\nY", "---\nY", "---\nJ\n"),
    some(4, "---\nY", "--- # c\nJ\n", "---#c\nY", "---\n", "\n", "# c\n", "...\n", "...\nY", "--- J\n"),
  ),
);

const PROSE = [
  "word ",
  "a-longer-word ".repeat(3),
  "\n",
  " \n",
  "\n ",
  "\t",
  "😀".repeat(23),
  ": ",
  "# ",
  "'",
  '"',
  "\\",
];

/** Text that we may have to print. */
export const texts = fc.oneof(
  scalar,
  some(4, ..."01xy:#?- \t\n\r'\"\\,[]{}&*!|>%@`\0\x7f\x85\u2028\ufeffé", "<<", "---", "..."),
  some(12, ...PROSE),
);
