import { expect, test } from "vitest";
import { keyOfSetting, section, setting, settingsIn, subsetOf } from "./declare.ts";
import { parseSettings } from "./load.ts";
import { integer } from "./values.ts";

const count = (value) => setting(integer({ min: 0, max: 9 }), { default: value, help: "" });
const whole = section(
  {
    range: section({ min: count(1), max: count(5), step: count(1) }, ({ min, max }) =>
      min > max ? [{ key: "min", message: "it is above max" }] : [],
    ),
    size: count(1),
  },
  ({ size }) => (size === 1 ? [] : [{ key: "size", message: "it must be 1" }]),
);
const subset = subsetOf(whole, ["range.min", "range.max"]);

test("a subset has only the keys that it names, with their defaults, and skips a check that reads another key", () => {
  expect(settingsIn(subset).map(keyOfSetting)).toEqual(["range.min", "range.max"]);
  expect(parseSettings(subset, {}, "test")).toEqual({ range: { min: 1, max: 5 } });
  expect(() => parseSettings(subset, { range: { step: 1 } }, "test")).toThrow("range.step: unknown key");
});

test("a subset keeps a check that reads only its keys", () => {
  expect(() => parseSettings(subset, { range: { min: 6 } }, "test")).toThrow("test: range.min: it is above max");
});

test.for(["sise", "range.mix", "size.min"])("a subset cannot name %s, which the settings lack", (key) => {
  expect(() => subsetOf(whole, [key])).toThrow("the settings have no key");
});
