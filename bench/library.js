import { createManager } from "trimtab";
import * as controllers from "trimtab/controllers";
import { addVirtualNodes, simulatedProvider } from "trimtab/virtual-node";

const adders = {
  ...controllers,
  simulated: (manager, options) => addVirtualNodes(manager, simulatedProvider(), options),
};
const [options, calls] = process.argv.slice(2).map((it) => JSON.parse(it));
const manager = await createManager({ name: "bench", leaderElection: false, ...options });
for (const [add, settings] of Object.entries(calls)) adders[add](manager, settings);
await manager.run();
