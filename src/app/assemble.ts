/** Builds the manager, with its controllers, that the settings of `trimtab run` describe. */
import type { BuiltIn, Declaration } from "../controllers/built-in.ts";
import { loadAll } from "../controllers/catalog.ts";
import { createManager, type Manager } from "../runtime/manager.ts";
import type { ManagerOptions } from "../runtime/options.ts";
import { placeSectionAt } from "../settings/declare.ts";
import { chosenControllers, type RunSettings } from "./settings.ts";

export interface Assembled {
  manager: Manager;
  /** Takes new values of the settings declared live. */
  configure(next: RunSettings): void;
  /** Has each controller whose settings would change log what it would then delete. */
  preview(next: RunSettings, signal: AbortSignal): Promise<void>;
}

export async function assemble(settings: RunSettings, overrides: Partial<ManagerOptions>): Promise<Assembled> {
  const { client, dryRun, logLevel, syncTimeout, shutdownTimeout, shard } = settings;
  const chosen = await loadAll(chosenControllers(settings));
  const [only] = chosen.length === 1 ? chosen : [];
  const defaultLease = only?.electionAlone?.(settings[only.key]) ?? "trimtab";
  const { enabled = defaultLease !== false, name = defaultLease || "trimtab", ...election } = settings.leaderElection;
  const manager = await createManager({
    name: "trimtab",
    ...client,
    leaderElection: enabled && { name, ...election },
    shard,
    log: logLevel,
    logFormat: settings.logFormat ?? (settings.sandbox ? "text" : undefined),
    dryRun,
    syncTimeout,
    shutdownTimeout,
    ...overrides,
  });
  const running = chosen.map((it) => ({ builtIn: it, configure: it.addTo(manager, sectionOf(it, settings)) }));
  let current = settings;
  const changedBy = (next: RunSettings): typeof running =>
    running.filter(({ builtIn }) => next[builtIn.key] !== current[builtIn.key]);
  return {
    manager,
    configure(next) {
      manager.configure({ qps: next.client.qps, burst: next.client.burst });
      for (const { builtIn, configure } of changedBy(next)) configure(sectionOf(builtIn, next));
      current = next;
    },
    async preview(next, signal) {
      await Promise.all(
        changedBy(next).map(({ builtIn, configure }) => configure.preview?.(sectionOf(builtIn, next), signal)),
      );
    },
  };
}

/** The settings that a controller gets. `forDemo` may parse them anew, so their key is recorded again for `tuningOf`. */
export function sectionOf({ key, forDemo }: Declaration & BuiltIn, all: RunSettings): unknown {
  return all.sandbox && forDemo ? placeSectionAt(key, forDemo(all[key]) as object) : all[key];
}
