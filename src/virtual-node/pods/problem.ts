import { TrimtabError } from "../../index.ts";

/** Something that is wrong with a pod, as its `status.reason` and `status.message` show it. */
export interface Problem {
  reason: string;
  message: string;
}

/** A failed sync that has a reason of its own, which the pod's status shows in place of `ProviderFailed`. */
export class PodError extends TrimtabError {
  readonly reason: string;
  /** The reason of the Warning Event, which can be more exact than that of the status. */
  readonly eventReason: string;

  constructor(message: string, reason: string, eventReason = reason) {
    super(message);
    this.reason = reason;
    this.eventReason = eventReason;
  }
}
