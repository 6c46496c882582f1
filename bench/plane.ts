import type { Client } from "trimtab";
import { type ControlPlane, startControlPlane } from "trimtab/testing";

export const patient = (client: Client): Client => client.with({ signal: AbortSignal.timeout(900_000) });

export async function withPlane<T>(work: (plane: ControlPlane) => Promise<T>): Promise<T> {
  const plane = await startControlPlane();
  return work(plane).finally(() => plane.stop());
}
