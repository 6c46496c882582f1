/** YAML and what it means. The unit tests hold our reader to these, and cluster/yaml.test.ts holds kubectl to them. */

/** Each is the text after `a: `, and its value. */
export const SCALARS = [
  ...[".", "e2", "E404", "=", "<<", "1:30", "2030-01-01", "2030-01-01T10:00:00Z", "1.2.3", "0x", "0o8", "_1", "+"],
  ...["1e999", "1e", "._5", "yEs", "nULL", ".Nan", "-.nan", "0x1p3", "1,000", "0x1_0000_0000_0000_0000", "500m"],
]
  .map((text) => [text, text])
  .concat([
    ...["y", "Yes", "ON", "True"].map((text) => [text, true]),
    ...["N", "no", "Off", "FALSE"].map((text) => [text, false]),
    ...["", "~", "Null"].map((text) => [text, null]),
    ["0644", 420],
    ["0o644", 420],
    ["089", 89],
    ["-0X1f", -31],
    ["0b101", 5],
    ["1_000", 1000],
    ["+1e3", 1000],
    ["1.", 1],
    [".5", 0.5],
    ["-0", 0],
    ["9007199254740993", 9007199254740993n],
    ["-9223372036854775808", -9223372036854775808n],
    ["0x7fffffffffffffff", 9223372036854775807n],
    ["18446744073709551616", 2 ** 64],
    ["!!str 0644", "0644"],
    ["! yes", "yes"],
    ["!Ref 12", "12"],
    ["!!int '0x10'", 16],
    ["!!float 1", 1],
    ["!!binary aMOp", "hé"],
    ["!!timestamp 2030-01-01", "2030-01-01"],
    ["!!set {x}", { x: null }],
  ]);

export const DOCUMENTS = [
  ["a quoted scalar that is not indented", 'a:\n  b: "one\ntwo"\n  c: |\n   x\n', { a: { b: "one two", c: "x\n" } }],
  [
    "brackets that are not indented",
    "a:\n  - b: [\n  1,\n{c: d\ne}]\n    f: 2",
    { a: [{ b: [1, { c: "d e" }], f: 2 }] },
  ],
  ["a dash or a last colon in brackets", "a: [cat, -, done:, -]", { a: ["cat", "-", "done:", "-"] }],
  ["a comment that touches a quote", "a: 'x'# c\nb: [1]# c", { a: "x", b: [1] }],
  ["an escaped single quote", String.raw`a: "it\'s"`, { a: "it's" }],
  ["an empty line after an escaped line end", 'a: "x\\\n\n  y"', { a: "x\ny" }],
  ["last lines of spaces in a block", "a: |2\n   x\n    \n", { a: " x\n  \n" }],
  ["a block at the end of the file", "a: |\n  x", { a: "x\n" }],
  ["tabs between words and in a block", "a:\tx\ty\t# c\nb: |\n  all:\n  \tmake\n", { a: "x\ty", b: "all:\n\tmake\n" }],
  ["NEL, which ends a line", 'a: "x\x85y"\x85b: 1', { a: "x y", b: 1 }],
  ["LS and PS, which end a line and stay", "a: 'x\u2028  y'\nb: |\n  x\u2029  y\n", { a: "x\u2028y", b: "x\u2029y\n" }],
  ["Windows line ends", "a: |\r\n  x\r\n  y\r\nb: 1\r\n", { a: "x\ny\n", b: 1 }],
  ["keys that are not text", "on: a\n0x10: b\n1.10: c\n1e6: d", { true: "a", 16: "b", 1.1: "c", "1e+06": "d" }],
  ["a repeated key", "a: {x: 1}\na: {z: 2}", { a: { z: 2 } }],
  [
    "a __proto__ key",
    "a: &a {__proto__: {x: 1}}\nb: {<<: *a}",
    JSON.parse('{"a":{"__proto__":{"x":1}},"b":{"__proto__":{"x":1}}}'),
  ],
  ["a merge, which replaces the keys above it", "a: {p: 1, <<: {p: 2, q: 2}, q: 3}", { a: { p: 2, q: 3 } }],
  ["a merge of a list, whose first map wins", "a: {<<: [{p: 1}, {p: 2, q: 2}]}", { a: { p: 1, q: 2 } }],
  ["a quoted <<", 'a: {"<<": {p: 1}}', { a: { "<<": { p: 1 } } }],
  ["an anchor's name used again", "a: &x 1\nb: &l [*x]\nc: &x 2\nd: [*l, *x]", { a: 1, b: [1], c: 2, d: [[1], 2] }],
  ["a thousand aliases", `a: &a {p: 1}\nb: [${"*a,".repeat(1000)}]`, { a: { p: 1 }, b: Array(1000).fill({ p: 1 }) }],
  ["a closing mark", "a: 1\n...\n---# c\n", { a: 1 }],
];

const bomb = Array.from({ length: 9 }, (_, at) => `a${at + 1}: &a${at + 1} [${`*a${at},`.repeat(9)}]`).join("\n");

/** kubectl refuses these too. Each has the line and the cause that our refusal names. */
export const REFUSED = [
  ["a: 1\nb: .inf", 2, "JSON has no .inf or .nan"],
  ["a: !!int 1.5", 1, "does not fit its tag, !!int"],
  ["a: 1\n~: 2", 2, "a key is null"],
  ["a: {{ name }}", 1, "put text that starts with {{ in quotes"],
  ["a: *.example.com", 1, "an anchor's name has only"],
  ["a: *secret", 1, "an alias has no anchor"],
  ["a: &a [*a]", 1, "an alias is inside the value"],
  ["a: {<<: 1}", 1, "<< takes a map"],
  [`a0: &a0 x\n${bomb}`, 5, "its aliases expand"],
  ["a: [1,\nb: 2\nc: 3", 1, "the [ is never closed"],
  ["a: 1\nb: 'x\nc: 3", 2, "the ' is never closed"],
  ["a: [http://host/?x=1]", 1, "text that has a ?"],
  ["a: 1\nb:\xa02\nc: 3", 2, "a no-break space"],
  ["```yaml\na: 1\n```", 1, "a Markdown fence"],
  ["a:\n\tb: 1", 2, "a tab cannot indent"],
  ["a: |\n  \tmake", 2, "a block that starts with a tab"],
  ["a: 1\nb: \x1b[0m", 2, "U+001B"],
  [String.raw`a: "\ud83d\ude00"`, 1, "only in JSON"],
  [String.raw`a: "\/"`, 1, "only in JSON"],
  ["a: 1\n--- b: 2", 2, "only a comment may follow ---"],
  ["a: 1\n---\n%YAML 1.2\n---\nb: 2", 3, "no % directive"],
];

/** kubectl takes these, and loses or changes a part without a word. */
export const REFUSED_ONLY_HERE = [
  ["a: 1\n...\nb: 2", 3, "kubectl would skip this document"],
  ["a: !!binary /w==", 1, "must be UTF-8 text in base64"],
  ["1: a\n'1': b", 2, 'the key "1" appears twice, in different spellings'],
];
