import { once } from "node:events";
import { createServer } from "node:net";
import { serveCharts } from "../charts/live.ts";
import type { BuiltIn, Declaration } from "../controllers/built-in.ts";
import { BUILT_IN, loadAll } from "../controllers/catalog.ts";
import { createManager, type Manager } from "../runtime/manager.ts";
import type { ManagerOptions } from "../runtime/options.ts";
import { followSettings } from "../runtime/reload.ts";
import { flagHelp, type LoadedSettings, openSettings } from "../settings/load.ts";
import { asksForHelp, USUAL_STATUS_ADDRESS } from "./command.ts";
import { printDecisions } from "./dry-run.ts";
import { chosenControllers, type RunSettings, runSettings } from "./run-settings.ts";

export async function main(args: string[]): Promise<void> {
  if (asksForHelp(args)) {
    return console.log(`Usage: trimtab run --controllers=NAME[,NAME...] [FLAGS]\n\n${flagHelp(runSettings)}`);
  }
  const loaded: LoadedSettings<RunSettings> = await openSettings(runSettings, args);
  const { sandbox, writeKubeconfig } = loaded.values;
  if (!sandbox) return (await managerFor(loaded)).run();
  const { runSandbox } = await import("./run-sandbox.ts");
  await runSandbox(writeKubeconfig, (transport) => managerFor(loaded, { transport }));
}

async function managerFor(
  loaded: LoadedSettings<RunSettings>,
  overrides: Partial<ManagerOptions> = {},
): Promise<Manager> {
  const settings = loaded.values;
  const { client, dryRun, logLevel, syncTimeout, shutdownTimeout, output } = settings;
  const names = chosenControllers(settings);
  const chosen = await loadAll(BUILT_IN.filter(({ name }) => names.includes(name)));
  const [only] = chosen.length === 1 ? chosen : [];
  const usualLease = only?.electionAlone?.(settings[only.key]) ?? "trimtab";
  const { enabled = usualLease !== false, name = usualLease || "trimtab", ...election } = settings.leaderElection;
  const manager = await createManager({
    name: "trimtab",
    ...client,
    leaderElection: enabled && { name, ...election },
    statusAddress: settings.statusAddress ?? (await usualStatusAddress()),
    log: logLevel,
    logFormat: settings.logFormat ?? (settings.sandbox ? "text" : undefined),
    dryRun,
    syncTimeout,
    shutdownTimeout,
    ...overrides,
  });
  const sectionOf = ({ key, forDemo }: Declaration & BuiltIn, all: RunSettings): unknown =>
    all.sandbox && forDemo ? forDemo(all[key]) : all[key];
  const running = chosen.map((it) => ({ builtIn: it, configure: it.addTo(manager, sectionOf(it, settings)) }));
  let current = settings;
  followSettings(manager, loaded, (next) => {
    manager.configure({ qps: next.client.qps, burst: next.client.burst });
    for (const { builtIn, configure } of running)
      if (next[builtIn.key] !== current[builtIn.key]) configure(sectionOf(builtIn, next));
    current = next;
  });
  serveCharts(manager);
  if (dryRun) printDecisions(manager, output);
  return manager;
}

/** A second instance on one host, such as a dry run, should not fail over a port that no one asked for. */
async function usualStatusAddress(): Promise<string> {
  const { host, port } = USUAL_STATUS_ADDRESS;
  const probe = createServer().listen(port, host);
  const isFree = await once(probe, "listening").then(
    () => once(probe.close(), "close"),
    () => false,
  );
  return `${host}:${isFree ? port : 0}`;
}
