import { createManager } from "trimtab";
import * as controllers from "trimtab/controllers";

const [kubeconfig, calls] = process.argv.slice(2);
const manager = await createManager({ name: "bench", kubeconfig, leaderElection: false });
for (const [add, settings] of Object.entries(JSON.parse(calls))) Reflect.get(controllers, add)(manager, settings);
await manager.run();
