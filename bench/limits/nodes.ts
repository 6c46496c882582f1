import { Node, Pod } from "trimtab";
import { inParallel } from "../fixtures.ts";
import { until } from "../plane.ts";
import type { LimitCase } from "./play.ts";

const Terminating = Pod.select({});

/** No pod tolerates any of the taints, so every toleration is compared with every taint. */
function tolerant(name: string, pods: number, tolerationsEach: number): LimitCase {
  const tolerations = Array.from({ length: tolerationsEach }, (_, at) => ({
    key: `t${at}`,
    operator: "Exists" as const,
  }));
  const taints = Array.from({ length: 20 }, (_, at) => ({ key: `maintenance-${at}`, effect: "NoExecute" as const }));
  return {
    name,
    flags: ["--controllers=nodelifecycle,taint-eviction-controller", "--node-startup-grace-period=1h"],
    async load({ plane: { client } }) {
      await client.create(Node, { metadata: { name: "n" } });
      const spec = { nodeName: "n", containers: [{ name: "main", image: "none" }], tolerations };
      await inParallel(pods, 4, (at) => client.create(Terminating, { metadata: { name: `pod-${at}` }, spec }));
      await client.patch(Node, { name: "n" }, { merge: { spec: { taints } } });
      await until(
        async () => (await client.list(Terminating)).items.every((it) => it.metadata.deletionTimestamp),
        1000,
      );
    },
  };
}

export const nodeLimits: LimitCase[] = [
  tolerant("Evicting a pod with 50,000 tolerations, under 20 taints", 1, 50_000),
  tolerant("Evicting 110 pods with 5,000 tolerations each, under 20 taints", 110, 5000),
];
