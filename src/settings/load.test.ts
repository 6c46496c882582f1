import fc from "fast-check";
import { expect, test } from "vitest";
import { folderWith } from "../../test/support/helpers.ts";
import { section, setting } from "./declare.ts";
import { loadSettings, SettingsError } from "./load.ts";
import { boolean, duration, integer, list, oneOf } from "./values.ts";

const declaration = section({
  elect: setting(boolean, { flag: "leader-elect", default: true, help: "" }),
  modes: setting(list(oneOf(["fast", "safe"])), { flag: "modes", default: [], help: "" }),
  podGC: section(
    {
      threshold: setting(integer({ min: -5, max: 100 }), { flag: "gc-threshold", default: 10, help: "" }),
      minAge: setting(duration(), { flag: "min-age", default: "1m", help: "" }),
      maxAge: setting(duration(), { flag: "max-age", default: "1h", help: "" }),
    },
    ({ minAge, maxAge }) => (minAge > maxAge ? [{ key: "minAge", message: "it is above maxAge" }] : []),
  ),
});
const defaults = { elect: true, modes: [], podGC: { threshold: 10, minAge: 60_000, maxAge: 3_600_000 } };

function load(content, ...flags) {
  const path = folderWith({ "c.yaml": content })("c.yaml");
  return loadSettings(declaration, [`--config=${path}`, ...flags]).catch((error) =>
    error.faults.map((fault) => fault.replace(path, "c.yaml")),
  );
}

test("a flag wins over the file, the file over the default, and setting one leaves the others alone", async () => {
  expect(await load("podGC: {threshold: 1, minAge: 5s}", "--gc-threshold", "2")).toEqual({
    ...defaults,
    podGC: { threshold: 2, minAge: 5000, maxAge: 3_600_000 },
  });
});

test.for([
  [["--leader-elect=false"], { elect: false }],
  [["--leader-elect", "false"], { elect: false }],
  [["--leader-elect=false", "--leader-elect", "--modes=fast"], { elect: true, modes: ["fast"] }],
  [["--gc_threshold", "-1"], { podGC: { threshold: -1 } }],
  [["--modes=fast", "--modes", "Safe"], { modes: ["fast", "safe"] }],
  [["--modes="], { modes: [] }],
])("flags are read as kube-controller-manager reads them: %j", async ([flags, expected]) => {
  expect(await loadSettings(declaration, flags)).toMatchObject(expected);
});

test.for([
  ["a BOM and CRLF", "\uFEFFelect: false\r\npodGC:\r\n  threshold: 3\r\n"],
  ["UTF-16", Buffer.from("\uFEFFelect: false\r\npodGC: {threshold: 3}\r\n", "utf16le")],
  ["JSON with tabs", '{\n\t"elect": false,\n\t"podGC": {"threshold": 3}\n}'],
  ["quotes", 'elect: "false"\npodGC: {threshold: "3"}'],
  ["other letter case", "Elect: False\npodgc: {THRESHOLD: 3}"],
  ["empty documents", "---\n# nothing\n---\nelect: no\npodGC: {threshold: 3.0}\n---\n"],
])("a file with %s reads the same as a clean one", async ([, content]) => {
  expect(await load(content)).toEqual({ ...defaults, elect: false, podGC: { ...defaults.podGC, threshold: 3 } });
});

test.for(["", "# only a comment\n", "podGC:\n"])("%j means the defaults", async (content) => {
  expect(await load(content)).toEqual(defaults);
});

test("every fault is listed at once, with its place, value and what is allowed", async () => {
  const content = "elect: maybe\nmodes: [fast, sfae]\npodGC:\n  treshold: 1\n  threshold: 101\n  minAge: 2h\n";
  expect((await load(content, "--gc-threshold=x", "--leader-elct", "extra")).sort()).toEqual([
    '--gc-threshold: got "x", expected a whole number from -5 to 100',
    "--leader-elct: unknown flag. Did you mean --leader-elect?",
    'c.yaml:1: elect: got "maybe", expected true or false',
    'c.yaml:2: modes[1]: got "sfae", expected one of fast, safe. Did you mean safe?',
    "c.yaml:4: podGC.treshold: unknown key. Did you mean threshold?",
    'c.yaml:5: podGC.threshold: got "101", expected a whole number from -5 to 100',
    "c.yaml:6: podGC.minAge: it is above maxAge",
  ]);
});

test.for([
  ["a duration with no unit", "podGC: {maxAge: 30}", /got "30", expected a duration/],
  ["a leading zero", "podGC: {threshold: 010}", /got "010"/],
  ["a key with no value", "podGC:\n  threshold:\n", /c.yaml:2: podGC.threshold: got no value/],
  ["a repeated key", "elect: true\nelect: false", /c.yaml:2: the key "elect" appears twice/],
  ["a key repeated in another case", "elect: true\nELECT: false", /given twice/],
  ["two documents", "elect: true\n---\nelect: false", /c.yaml:3: it holds a second document/],
  ["broken YAML", "a: [1\nb: 2", /not valid YAML or JSON/],
  ["a list", "- a", /expected a map with the keys elect, modes, podGC/],
  ["Latin-1", Buffer.from("elect: true\n# é", "latin1"), /line 2 is not UTF-8/],
  ["too many bytes", "#".repeat(4 * 1024 * 1024 + 1), /larger than 4 MiB/],
  ["too many levels", `${"[".repeat(5000)}${"]".repeat(5000)}`, /deeper than 200 levels/],
  [
    "an alias bomb",
    `a: &a [x,x,x,x,x,x,x,x,x]\nb: &b [${"*a,".repeat(9)}]\nc: &c [${"*b,".repeat(9)}]\nd: [${"*c,".repeat(9)}]`,
    /alias/,
  ],
])("%s is refused, with the cause", async ([, content, cause]) => {
  expect(await load(content)).toEqual([expect.stringMatching(cause)]);
});

test("a map or a list that is all faults reports only its first 200", async () => {
  const keys = Array.from({ length: 1000 }, (_, at) => `key${at}: x\n`).join("");
  const [ofKeys, ofItems] = [await load(keys), await load(`modes: [${"x,".repeat(1000)}]`)];
  expect([ofKeys.length, ofKeys.at(-1), ofItems.length]).toEqual([201, "c.yaml: it has 800 more unknown keys", 200]);
});

test("a fault in the file is reported even where a flag wins over it", async () => {
  expect(await load("modes:\n- fast\n- slow", "--modes=safe")).toEqual([
    expect.stringMatching(/^c.yaml:3: modes\[1\]: got "slow"/),
  ]);
});

test("any command line gives settings or a list of faults", async () => {
  const word = fc.oneof(
    fc.constantFrom("--modes", "--gc-threshold", "--leader-elect", "--min-age=", "-", "--", "1"),
    fc.string(),
  );
  await fc.assert(
    fc.asyncProperty(fc.array(word), async (args) => {
      const outcome = await loadSettings(declaration, args).catch((error) => error);
      return outcome instanceof SettingsError ? outcome.faults.length > 0 : Number.isInteger(outcome.podGC.threshold);
    }),
  );
});
