/** The manager of `trimtab run`: the chosen controllers, a status server with charts, and live reloads of the file. */
import { once } from "node:events";
import { createServer } from "node:net";
import { serveCharts } from "../charts/live.ts";
import type { Manager } from "../runtime/manager.ts";
import type { ManagerOptions } from "../runtime/options.ts";
import { followSettings } from "../runtime/reload.ts";
import type { LoadedSettings } from "../settings/load.ts";
import { assemble } from "./assemble.ts";
import { mistakesIn, type RunSettings } from "./settings.ts";
import { DEFAULT_STATUS_ADDRESS } from "./status-address.ts";

export async function createRunManager(
  loaded: LoadedSettings<RunSettings>,
  overrides: Partial<ManagerOptions> = {},
): Promise<Manager> {
  const { statusAddress = await defaultStatusAddress(), publicStatus } = loaded.values;
  const { manager, configure, preview } = await assemble(loaded.values, { statusAddress, publicStatus, ...overrides });
  // Only `config check` refuses such mistakes: a stored file must still start, and a test's kubelets may be fast.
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
  return manager;
}

/** A second instance on one host, such as a dry run, should not fail over a port that no one asked for. */
async function defaultStatusAddress(): Promise<string> {
  const { host, port } = DEFAULT_STATUS_ADDRESS;
  const probe = createServer().listen(port, host);
  const isFree = await once(probe, "listening").then(
    () => once(probe.close(), "close"),
    () => false,
  );
  return `${host}:${isFree ? port : 0}`;
}
