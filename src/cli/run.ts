import { once } from "node:events";
import { createServer } from "node:net";
import { BUILT_IN } from "../controllers/index.ts";
import { createManager, type Manager } from "../runtime/manager.ts";
import type { ManagerOptions } from "../runtime/options.ts";
import { flagHelp, loadSettings } from "../settings/load.ts";
import { printDecisions } from "./dry-run.ts";
import { chosenControllers, type RunSettings, runSettings, USUAL_STATUS_ADDRESS } from "./run-settings.ts";

export async function main(args: string[]): Promise<void> {
  if (args.includes("--help") || args.includes("-h")) {
    return console.log(`Usage: trimtab run --controllers=NAME[,NAME...] [FLAGS]\n\n${flagHelp(runSettings)}`);
  }
  const settings: RunSettings = await loadSettings(runSettings, args);
  if (!settings.sandbox) return (await managerFor(settings)).run();
  const { runSandbox } = await import("./run-sandbox.ts");
  await runSandbox(settings.writeKubeconfig, (transport) => managerFor(settings, { transport }));
}

async function managerFor(settings: RunSettings, overrides: Partial<ManagerOptions> = {}): Promise<Manager> {
  const { client, dryRun, logLevel, syncTimeout, shutdownTimeout, output } = settings;
  const names = chosenControllers(settings);
  const chosen = BUILT_IN.filter(({ name }) => names.includes(name));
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
  for (const { key, forDemo, addTo } of chosen) {
    addTo(manager, settings.sandbox && forDemo ? forDemo(settings[key]) : settings[key]);
  }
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
