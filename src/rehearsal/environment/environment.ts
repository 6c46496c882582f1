import type { Cap } from "../../client/flows.ts";
import type { Clock, Manager, Transport } from "../../index.ts";
import type { CoresOf } from "../../sandbox/index.ts";
import type { Random } from "../../time/clock.ts";
import type { Speed } from "./api-model.ts";

/** What a scenario runs on: the sandbox or, to check the sandbox's predictions, a real control plane. */
export interface Environment {
  transport: Transport;
  clock: Clock;
  random: Random;
  /** Adds the scheduler and the workload controllers to the manager, unless real ones are running. */
  addControlPlane(manager: Manager): Promise<void>;
  /** Ends the set-up, in which requests take no time. From now on the API server's speed and these caps apply. */
  applyLimits(caps: { controllers: Cap; scheduler: Cap }): void;
  /** Sets where the metrics API gets each pod's CPU usage. */
  setCpuUsage(coresOf: CoresOf): void;
  setSpeed(changes: Partial<Speed>): void;
  renewLease(nodeName: string): void;
}
