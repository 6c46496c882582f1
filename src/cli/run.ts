import { once } from "node:events";
import { createServer } from "node:net";
import { assemble } from "../app/assemble.ts";
import { mistakesIn, type RunSettings, runSettings } from "../app/settings.ts";
import { USUAL_STATUS_ADDRESS } from "../app/status-address.ts";
import { serveCharts } from "../charts/live.ts";
import type { Manager } from "../runtime/manager.ts";
import type { ManagerOptions } from "../runtime/options.ts";
import { followSettings } from "../runtime/reload.ts";
import { flagHelp, type LoadedSettings, openSettings } from "../settings/load.ts";
import { asksForHelp } from "./command.ts";
import { printDecisions } from "./dry-run.ts";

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
  const { statusAddress = await usualStatusAddress(), publicStatus, dryRun, output } = loaded.values;
  const { manager, configure, preview } = await assemble(loaded.values, { statusAddress, publicStatus, ...overrides });
  // Only `config check` refuses these: a stored file must still start, and a test's kubelets may be fast.
  const warnOfMistakes = (settings: RunSettings): void => {
    for (const { key, message } of mistakesIn(settings)) manager.log.warn({ setting: [key].flat().join(".") }, message);
  };
  warnOfMistakes(loaded.values);
  followSettings(manager, loaded, configure, {
    preview(next, signal) {
      warnOfMistakes(next);
      return preview(next, signal);
    },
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
