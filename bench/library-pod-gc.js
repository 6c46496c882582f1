import { createManager } from "trimtab";
import { addPodGC } from "trimtab/controllers";

const [kubeconfig, terminatedPodGCThreshold] = process.argv.slice(2);
const manager = await createManager({ name: "bench", kubeconfig, leaderElection: false });
addPodGC(manager, { terminatedPodGCThreshold });
await manager.run();
