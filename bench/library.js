import { createManager } from "trimtab";
import * as controllers from "trimtab/controllers";
import { addVirtualNodes, simulatedProvider } from "trimtab/virtual-node";

const adders = {
  ...controllers,
  simulated: (manager, options) => addVirtualNodes(manager, simulatedProvider(), options),
};
const [kubeconfig, calls] = process.argv.slice(2);
const manager = await createManager({ name: "bench", kubeconfig, leaderElection: false });
for (const [add, settings] of Object.entries(JSON.parse(calls))) adders[add](manager, settings);
await manager.run();
