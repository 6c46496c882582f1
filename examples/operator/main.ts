import { createManager, TrimtabError } from "trimtab";
import setup from "./operator.ts";

const manager = await createManager({ name: "memcached-operator" });
setup(manager);
await manager.run().catch((error) => {
  console.error(error instanceof TrimtabError ? error.message : error);
  process.exitCode = 1;
});
