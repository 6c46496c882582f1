import { createManager, Pod } from "trimtab";
import { answer, heard } from "./peers/answer.js";

// What a controller of endpoints or replicas reads.
const selected = Pod.select({
  metadata: { labels: true, ownerReferences: true },
  spec: { nodeName: true },
  status: { phase: true, podIP: true, conditions: true },
});

const manager = await createManager({ name: "bench", leaderElection: false, log: "warn" });
const pods = manager.watch({ selected, whole: Pod }[process.argv[2]]);
pods.onChange(({ object }) => heard(object));
await manager.start();
answer(() => pods.list());
