import { expect, test } from "vitest";
import { runSoak } from "./soak/soak.ts";

const FIRST_SEED = Number(process.env.FIRST_SEED ?? 1);
const SEEDS = Number(process.env.SEEDS ?? 4);

test.for(Array.from({ length: SEEDS }, (_, at) => FIRST_SEED + at))(
  "under every fault, all the controllers together delete nothing wrongly and miss no work: seed %i",
  async (seed) => {
    expect((await runSoak({ seed, rounds: 1 })).violations).toEqual([]);
  },
);

test("nor does one manager that is never killed, and the same seed gives the same run", async () => {
  const options = { seed: FIRST_SEED, rounds: 2, isLongLived: true };
  const report = await runSoak(options);
  expect(report.violations).toEqual([]);
  expect(await runSoak(options)).toEqual(report);
});
