import { writeFileSync } from "node:fs";
import { openSettings } from "trimtab";
import { expect, test } from "vitest";
import { folderWith } from "../../test/support/helpers.ts";
import { nestedFrom } from "../api/objects.ts";
import { changesFrom, keysOf } from "../settings/changes.ts";
import { runSettings } from "./settings.ts";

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

test.each([
  ["podGC.terminatedPodGCThreshold", 500, 5],
  ["podGC.terminatedPodGCThreshold", 0, 90_000],
  ["podGC.retention.minAge", "1h", "1m"],
  ["nodeLifecycle.nodeMonitorGracePeriod", "2m", "20s"],
  ["nodeLifecycle.nodeStartupGracePeriod", "2m", "20s"],
  ["nodeLifecycle.nodeEvictionRate", 0, 0.1],
  ["nodeLifecycle.nodeEvictionBurst", 1, 5],
  ["nodeLifecycle.secondaryNodeEvictionRate", 0, 0.1],
  ["nodeLifecycle.largeClusterSizeThreshold", 500, 5],
  ["nodeLifecycle.unhealthyZoneThreshold", 0.2, 0.9],
  ["nodeLifecycle.awaitOverdueNodes", true, false],
  ["taintEviction.podEvictionTimeout", "10m", "1m"],
  ["taintEviction.podEvictionTimeout", "10m", undefined],
  ["horizontalPodAutoscaler.downscaleStabilization", "10m", "1m"],
  ["horizontalPodAutoscaler.tolerance", 0.3, 0.1],
  ["pool.yurtAppDaemon.removalDelay", "10m", "1m"],
])("a change of %s from %s to %s waits, and the change back does not", async (key, safer, bolder) => {
  const open = (value) => {
    const config = nestedFrom([[key.split("."), value]], { controllers: ["podgc"] });
    return openSettings(runSettings, [`--config=${folderWith({ "c.json": config })("c.json")}`]);
  };
  const [from, to] = [await open(safer), await open(bolder)];
  expect(keysOf(changesFrom(from.values, to).destructive)).toEqual([key]);
  expect(keysOf(changesFrom(to.values, from).harmless)).toEqual([key]);
});
