/** What each way of cutting a shard saves. */
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import type { ManagerOptions } from "trimtab";
import { type Contender, cli, library, repeat } from "./contenders.ts";
import { NAMESPACES } from "./fixtures.ts";
import { compareCollectors } from "./pod-gc.ts";

const teams = Array.from({ length: NAMESPACES }, (_, at) => `team-${at}`);

/** The finished pods are in the first namespace, which each of these has. */
const CUTS: Record<string, ManagerOptions["shard"]> = {
  "no shard": {},
  "1 namespace": { name: "a", namespaces: teams.slice(0, 1) },
  "5 namespaces": { name: "a", namespaces: teams.slice(0, 5) },
  "all but 15": { name: "a", excludeNamespaces: teams.slice(5) },
};

const podGC = {
  terminatedPodGCThreshold: 0,
  retention: { minAge: 0, rules: [{ maxPerNamespace: 1, includeJobPods: true }] },
};

export async function shards(): Promise<void> {
  const contenders = Object.entries(CUTS).flatMap(([cut, shard]) =>
    [cli, library].map(
      ({ name, start }): Contender => ({
        name: `${name}, ${cut}`,
        start(plane) {
          const file = join(plane.folder, "shard.json");
          writeFileSync(file, JSON.stringify({ controllers: ["podgc"], shard, podGC }));
          return start(plane, { flags: [`--config=${file}`], calls: { addPodGC: podGC }, options: { shard } });
        },
      }),
    ),
  );
  const samples = await compareCollectors(repeat(3, contenders), { nodes: 100, running: 20_000, finished: 1 });
  samples.print(`Start with 20,000 pods in ${NAMESPACES} namespaces`);
}
