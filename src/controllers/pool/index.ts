import { adderOf, type BuiltIn } from "../built-in.ts";
import { servePoolSets } from "./pool-sets.ts";
import { Pools } from "./pools.ts";
import { PoolSet } from "./resource.ts";
import { declaration, type PoolSettings } from "./settings.ts";
import { serveDaemons } from "./yurt-app-daemons.ts";

export const builtIn: BuiltIn<PoolSettings> = {
  kinds: [PoolSet],
  addTo(manager, { queue, yurtAppDaemon }) {
    const pools = new Pools(manager);
    const sets = servePoolSets(manager, pools, queue);
    const configureDaemons = yurtAppDaemon.enabled ? serveDaemons(manager, pools, yurtAppDaemon) : undefined;
    return (next) => {
      sets.configure(next.queue);
      configureDaemons?.(next.yurtAppDaemon);
    };
  },
};

export const addPools = adderOf(declaration, builtIn);
