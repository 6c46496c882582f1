import type { Cap } from "../../client/flows.ts";
import type { Clock, Manager, Transport } from "../../index.ts";
import type { CoresOf } from "../../sandbox/server/pod-metrics.ts";
import type { Random } from "../../time/clock.ts";
import type { Speed } from "./api-model.ts";

/** What a scenario is played on: the sandbox or, to check its predictions, a real control plane. */
export interface Stage {
  transport: Transport;
  clock: Clock;
  random: Random;
  /** Lets up to this much time pass, or only up to the next timer. */
  step(limit: number, isToNextTimer: boolean): Promise<void>;
  /** Adds whatever plays the scheduler and the workload controllers. */
  addControlPlane(manager: Manager): Promise<void>;
  /** The cluster is set up, and from now on takes its time. The caps are the workload controllers' and the scheduler's. */
  open(caps: { controllers: Cap; scheduler: Cap }, coresOf: CoresOf): void;
  setSpeed(changes: Partial<Speed>): void;
  renewLease(nodeName: string): void;
}
