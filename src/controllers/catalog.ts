import { declaration as autoscaler } from "./autoscaler/settings.ts";
import type { BuiltIn, Declaration } from "./built-in.ts";
import { declaration as nodeIpam } from "./node-ipam/settings.ts";
import { declaration as nodeLifecycle } from "./node-lifecycle/settings.ts";
import { declaration as podGC } from "./pod-gc/settings.ts";
import { declaration as pool } from "./pool/settings.ts";
import { declaration as rollout } from "./rollout/settings.ts";
import { declaration as taintEviction } from "./taint-eviction/settings.ts";
import { declaration as virtualNode } from "./virtual-node/settings.ts";

export interface CatalogEntry extends Declaration {
  /** Loads the controller's code. Checking a file needs none of it, and running one controller needs no other's. */
  load(): Promise<{ builtIn: BuiltIn }>;
}

export const BUILT_IN = [
  { ...podGC, load: () => import("./pod-gc/index.ts") },
  { ...nodeLifecycle, load: () => import("./node-lifecycle/index.ts") },
  { ...taintEviction, load: () => import("./taint-eviction/index.ts") },
  { ...nodeIpam, load: () => import("./node-ipam/index.ts") },
  { ...autoscaler, load: () => import("./autoscaler/index.ts") },
  { ...rollout, load: () => import("./rollout/index.ts") },
  { ...pool, load: () => import("./pool/index.ts") },
  { ...virtualNode, load: () => import("./virtual-node/index.ts") },
] as readonly CatalogEntry[];

export function loadAll(listed: readonly CatalogEntry[] = BUILT_IN): Promise<(Declaration & BuiltIn)[]> {
  return Promise.all(listed.map(async (it) => ({ ...it, ...(await it.load()).builtIn })));
}
