import { expect, test } from "vitest";
import { runSoak } from "./soak/soak.ts";

const FIRST_SEED = Number(process.env.FIRST_SEED ?? 1);
const SEEDS = Number(process.env.SEEDS ?? 3);

test.for(Array.from({ length: SEEDS }, (_, at) => FIRST_SEED + at))(
  "under every fault, all the controllers together delete nothing wrongly and miss no work: seed %i",
  { tags: "long" },
  async (seed) => {
    expect((await runSoak({ seed, rounds: 1 })).violations).toEqual([]);
  },
);

test("nor does one manager that is never killed, and each controller that deletes is seen to", {
  tags: "long",
}, async () => {
  const { violations, entitled } = await runSoak({ seed: 1, rounds: 5, isLongLived: true });
  const deleters = [...entitled.keys()].filter((rule) => rule.includes("DELETE")).map((rule) => rule.split(",")[0]);
  expect(violations).toEqual([]);
  expect(new Set(deleters)).toEqual(new Set(["pod GC", "taint eviction", "rollout", "pool", "virtual node"]));
});

test("the same seed gives the same run", { tags: "long" }, async () => {
  const options = { seed: FIRST_SEED, rounds: 1 };
  expect(await runSoak(options)).toEqual(await runSoak(options));
});
