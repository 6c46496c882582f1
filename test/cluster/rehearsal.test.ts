import { expect, test } from "vitest";
import { compareWithReal } from "../../bench/calibration.ts";

test("an outage, a job flood and a drain go as predicted from kubectl's snapshot, and so does an outage under the real KCM", async () => {
  const comparisons = await compareWithReal();
  const isOff = ({ real, predicted, allowed }) => !real || !predicted || Math.abs(real - predicted) > allowed;
  expect([comparisons.length, comparisons.filter(isOff)]).toEqual([13, []]);
}, 300_000);
