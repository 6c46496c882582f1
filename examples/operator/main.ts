import { createManager } from "trimtab";
import setup from "./operator.ts";

const manager = await createManager({ name: "memcached-operator" });
setup(manager);
await manager.run();
