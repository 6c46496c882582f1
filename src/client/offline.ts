/** Lets `trimtab generate` import an operator's file, even one that connects and runs, and contact no cluster. */
import type { Transport } from "./transport.ts";

export interface Offline {
  /** Takes the place of every connection. */
  transport: Transport;
  /** Takes the place of the pod's own namespace. */
  namespace: string;
  /** Is given each manager that is started, which then waits for ever. */
  onStart(manager: unknown): void;
}

/** The hooks are kept in a global, since the file may import a copy of this package other than the command's. */
const KEY = Symbol.for("trimtab.offline");
const globals = globalThis as { [KEY]?: Offline };

export const offline = (): Offline | undefined => globals[KEY];

export function goOffline(substitutes: Offline): void {
  globals[KEY] = substitutes;
}
