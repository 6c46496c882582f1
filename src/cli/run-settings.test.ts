import { writeFileSync } from "node:fs";
import { openSettings } from "trimtab";
import { expect, test } from "vitest";
import { folderWith } from "../../test/support/helpers.ts";
import { changesFrom, keysOf } from "../settings/changes.ts";
import { runSettings } from "./run-settings.ts";

const limit = { terminatedPodGCThreshold: 1 };

test.each([
  ["a dry run", { dryRun: true, podGC: limit }, []],
  ["other sweeps", { podGC: { ...limit, sweeps: ["orphaned"] }, client: { qps: 5 } }, ["client.qps"]],
  ["other controllers", { controllers: ["nodeipam"], podGC: limit }, []],
  ["another cluster", { client: { context: "staging" }, podGC: limit }, []],
  ["another log level", { logLevel: "debug", podGC: limit }, ["podGC.terminatedPodGCThreshold"]],
])("a lower threshold that comes with %s goes live only if it is safe without that", async (_what, next, applied) => {
  const file = folderWith()("c.json");
  writeFileSync(file, JSON.stringify({ controllers: ["podgc"] }));
  const loaded = await openSettings(runSettings, [`--config=${file}`]);
  writeFileSync(file, JSON.stringify({ controllers: ["podgc"], ...next }));
  const { harmless, destructive } = changesFrom(loaded.values, await loaded.reload());
  expect(keysOf([...harmless, ...destructive])).toEqual(applied);
});
