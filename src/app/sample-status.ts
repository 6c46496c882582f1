import { setTimeout as sleep } from "node:timers/promises";
import { messageOf, TrimtabError } from "../api/errors.ts";
import type { ManagerStatus } from "../runtime/observe/snapshot.ts";

const SAMPLES = 9;

/** Reads a running manager's `/status` several times, spread evenly over `window` milliseconds. */
export async function sampleStatus(origin: string, window: number): Promise<ManagerStatus[]> {
  const samples = [await readStatus(origin)];
  while (samples.length < SAMPLES) {
    await sleep(window / (SAMPLES - 1));
    samples.push(await readStatus(origin));
  }
  return samples;
}

async function readStatus(origin: string): Promise<ManagerStatus> {
  try {
    const response = await fetch(`${origin}/status`, { redirect: "error", signal: AbortSignal.timeout(10_000) });
    if (response.status === 403) throw new Error("it answers only on loopback, which kubectl port-forward reaches");
    const status = (await response.json().catch(() => undefined)) as ManagerStatus | undefined;
    if (!Array.isArray(status?.controllers))
      throw new Error(`what answers there is no Trimtab manager (HTTP ${response.status})`);
    return status;
  } catch (error) {
    const why = messageOf((error as Error).cause ?? error);
    throw new TrimtabError(
      `cannot read the status at ${origin}: ${why}. Give --status-address: a manager logs its own as it starts`,
    );
  }
}
