import { describe, expect, test } from "vitest";
import { folderWith } from "../../test/support/helpers.ts";
import { DOCUMENTS, REFUSED, REFUSED_ONLY_HERE, SCALARS } from "../../test/support/yaml-cases.ts";
import { MANIFEST_YAML, SETTINGS_YAML } from "./dialects.ts";
import { formatYaml } from "./format.ts";
import { parseDocuments } from "./read.ts";
import { readText } from "./text.ts";

const documentsOf = (text, dialect = MANIFEST_YAML) => parseDocuments(text, "f.yaml", "the file", dialect);
const valuesOf = (text, dialect) => documentsOf(text, dialect).map(({ value }) => value);

describe("a manifest", () => {
  test.for(SCALARS)("has kubectl's value for %j", ([text, value]) => {
    expect(valuesOf(`a: ${text}`)).toEqual([{ a: value }]);
  });

  test.for(DOCUMENTS)("has kubectl's value for %s", ([, text, value]) => {
    expect(valuesOf(text)).toStrictEqual([value]);
  });

  test.for([...REFUSED, ...REFUSED_ONLY_HERE])("is refused with its line and cause: %j", ([text, line, cause]) => {
    expect(() => valuesOf(text)).toThrow(`cannot read the file f.yaml:${line}: `);
    expect(() => valuesOf(text)).toThrow(cause);
  });

  test("gives a copy for each alias", () => {
    const [{ a, b }] = valuesOf("a: &a {x: [1]}\nb: *a");
    a.x.push(2);
    expect(b).toEqual({ x: [1] });
  });

  test("is refused when a few aliases stand for a great deal of text", () => {
    expect(() => valuesOf(`a: &a ${"x".repeat(1e6)}\nb: [${"*a,".repeat(90)}]`)).toThrow("its aliases expand");
  });

  test.for([
    ["JSON", (levels) => `${"[".repeat(levels)}1${"]".repeat(levels)}`],
    ["brackets", (levels) => `${"[".repeat(levels)}x${"]".repeat(levels)}`],
    ["blocks", (levels) => `${"- ".repeat(levels)}x`],
  ])("may nest 200 levels in %s, and no more", ([, nest]) => {
    expect(valuesOf(nest(200))[0].flat(198)).toEqual([[expect.anything()]]);
    expect(() => valuesOf(nest(201))).toThrow("f.yaml:1: it nests deeper than 200 levels");
  });

  test("may be JSON objects in a row, with JSON's escapes and 64-bit integers", () => {
    const text = String.raw`{"a": "\/\ud83d\ude00}\\"}{"b": 9007199254740993}${"\n"}{"c": "\ud83d"}`;
    expect(valuesOf(text)).toEqual([{ a: "/😀}\\" }, { b: 9007199254740993n }, { c: "\ufffd" }]);
  });

  test("may go on as YAML after one JSON object, and not after two", () => {
    expect(valuesOf('{"a": 1}\n---\nb: on')).toEqual([{ a: 1 }, { b: true }]);
    expect(() => valuesOf('{"a": 1}\n{"a": 2}\nb: on')).toThrow("f.yaml:3: it is not valid JSON");
  });

  test("is refused for a JSON number that no float holds", () => {
    expect(() => valuesOf('{\n"a": 1e999}')).toThrow("f.yaml:2: a number is too large");
  });

  test("must be JSON past its limit for YAML", () => {
    const small = { ...MANIFEST_YAML, mostYamlMiB: 1 };
    const long = "x".repeat(2 ** 20);
    expect(valuesOf(`{"a": "${long}"}`, small)).toEqual([{ a: long }]);
    expect(() => valuesOf(`{"a": "${long}",}`, small)).toThrow("past 1 MiB it must be whole and valid JSON");
  });

  test("gives the line of a key, in any document", () => {
    const [json, yaml] = documentsOf('{"a":\n {"b": 1}}\n---\n\nc: "x\ny"\nd:\n- e\n- f: 1\r\n  g: 2');
    expect([json.locate(["a", "b"]), yaml.locate([]), yaml.locate(["d", 1, "g", "absent"])]).toEqual([
      "f.yaml:2",
      "f.yaml:5",
      "f.yaml:10",
    ]);
  });

  test.for(["a: *hunter2", 'a: "hunter2', "a: !!int hunter2", '{"a": hunter2"', "a: !!binary hunter2"])(
    "is refused without its values being quoted: %s",
    (text) => expect(() => valuesOf(text)).toThrow(/^cannot read(?!.*hunter2)/),
  );
});

describe("a file of settings", () => {
  test.for([
    ["a: [yes, 0644, 1.30, .inf, !!int 5, ~]", { a: ["yes", "0644", "1.30", ".inf", "5", null] }],
    ["on: a\n1.10: b", { on: "a", "1.10": "b" }],
    ["a: {p: 1, <<: {p: 2, q: 2}}", { a: { p: "1", q: "2" } }],
    ["%YAML 1.2\n--- {a: http://host/?x=1, b:}", { a: "http://host/?x=1", b: null }],
    [String.raw`{"a": "\/\ud83d\ude00"}`, { a: "/😀" }],
    ["a: x\u2028y\x85z", { a: "x\u2028y\x85z" }],
  ])("is YAML 1.2 in which every value is text: %j", ([text, value]) => {
    expect(valuesOf(text, SETTINGS_YAML)).toEqual([value]);
  });
});

describe("a file's bytes", () => {
  const read = (bytes) => readText(folderWith({ f: bytes })("f"), "the file");
  const utf16 = (text) => Buffer.from(text, "utf16le");

  test.for([
    ["UTF-8", Buffer.from("é😀")],
    ["UTF-8 with a mark", Buffer.from("\ufeffé😀")],
    ["UTF-16LE with a mark", utf16("\ufeffé😀")],
    ["UTF-16BE with a mark", utf16("\ufeffé😀").swap16()],
  ])("may be %s", async ([, bytes]) => {
    expect(await read(bytes)).toBe("é😀");
  });

  test("may be the replacement character itself", async () => {
    expect(await read(Buffer.from("\ufffd"))).toBe("\ufffd");
  });

  test.for([
    ["Latin-1", Buffer.from("a\né", "latin1"), 2],
    ["UTF-16 without a mark", utf16("a: 1"), 1],
    ["UTF-16 that is cut short", utf16("\ufeffa\r\nb").subarray(0, -1), 2],
    ["half of a surrogate pair", utf16("\ufeff\ud83d"), 1],
  ])("are refused, and not changed, if they are %s", async ([, bytes, line]) => {
    await expect(read(bytes)).rejects.toThrow(`line ${line} is not UTF-8 or UTF-16 text`);
  });
});

describe("printed YAML", () => {
  test.for(["on", "y", "0o17", "1_000", "1e3", "0X1F", "1:30", "2030-01-01", "~", "<<"])("quotes %s", (text) => {
    expect(formatYaml({ [text]: text })).toBe(`"${text}": "${text}"\n`);
  });

  test("escapes what kubectl would refuse or take for the end of a line", () => {
    expect(formatYaml(["a\x85b\u2028\x7f", "\tmake\n"])).toBe('- "a\\u0085b\\u2028\\u007f"\n- "\\tmake\\n"\n');
  });

  test("keeps the digits of a 64-bit integer", () => {
    expect(formatYaml({ a: 9007199254740993n })).toBe("a: 9007199254740993\n");
  });
});
