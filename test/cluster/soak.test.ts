import { expect, test } from "vitest";
import { runSoak } from "../soak/soak.ts";

test("under every fault, all the controllers together delete nothing wrongly and miss no work", async () => {
  const seed = Number(process.env.FIRST_SEED ?? 1);
  expect((await runSoak({ seed, rounds: 2, real: true, isBrief: true })).violations).toEqual([]);
}, 480_000);
