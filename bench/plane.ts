import { setTimeout as sleep } from "node:timers/promises";
import { type Client, type CustomKind, CustomResourceDefinition, type View } from "trimtab";
import { type ControlPlane, startControlPlane } from "trimtab/testing";

export const patient = (client: Client): Client => client.with({ signal: AbortSignal.timeout(900_000) });

export async function until(isSo: () => Promise<unknown>, period = 200): Promise<void> {
  while (!(await isSo())) await sleep(period);
}

export async function define(client: Client, kind: View & Pick<CustomKind, "definition">): Promise<void> {
  await client.create(CustomResourceDefinition, kind.definition());
  await until(() => client.list(kind).catch(() => false));
}

export async function withPlane<T>(work: (plane: ControlPlane) => Promise<T>): Promise<T> {
  const plane = await startControlPlane();
  return work(plane).finally(() => plane.stop());
}
