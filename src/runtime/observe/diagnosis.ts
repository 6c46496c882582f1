/** From some looks at a manager to each controller's rates, its bottleneck, and the setting behind that. */
import type { ControllerStatus, Limit, ManagerStatus } from "./snapshot.ts";

export interface ControllerDiagnosis {
  name: string;
  depth: number;
  /** Milliseconds from a key's falling due to its run: the mean, or with no run the longest so far. */
  wait: number;
  running: number;
  workers: number;
  failing: number;
  runsPerSecond: number;
  errorsPerSecond: number;
  heldBy: Limit | undefined;
  /** The key to change, if a setting is the cause. */
  setting: string | undefined;
  advice: string | undefined;
}

export type Diagnosis = Omit<ManagerStatus, "controllers" | "at"> & { controllers: ControllerDiagnosis[] };

export function diagnose(samples: ManagerStatus[]): Diagnosis {
  const [first, last] = [samples[0], samples.at(-1)] as [ManagerStatus, ManagerStatus];
  const { at, controllers, ...rest } = last;
  const perSecond = (count: number): number => Math.max(0, (1000 * count) / (at - first.at || Infinity));
  return {
    ...rest,
    controllers: controllers.map((now) => {
      const looks = samples.map((sample) => sample.controllers.find(({ name }) => name === now.name) ?? now);
      const since = (total: keyof ControllerStatus["totals"]): number =>
        now.totals[total] - (looks[0] ?? now).totals[total];
      const heldBy = now.heldBy === "standby" ? now.heldBy : prevailing(looks.map((it) => it.heldBy));
      return {
        name: now.name,
        depth: now.depth,
        wait: Math.round(since("started") > 0 ? since("waited") / since("started") : now.longestWait),
        running: now.running,
        workers: now.settings.workers,
        failing: now.failing,
        runsPerSecond: perSecond(since("finished")),
        errorsPerSecond: perSecond(since("errors")),
        heldBy,
        ...remedyFor(heldBy, now, last),
      };
    }),
  };
}

/** The commonest, if it was held at all for most of the time. A short burst is no bottleneck. */
function prevailing(limits: (Limit | undefined)[]): Limit | undefined {
  const held = limits.filter((it) => it !== undefined);
  const count = (limit: Limit): number => held.filter((it) => it === limit).length;
  return 2 * held.length > limits.length ? held.sort((a, b) => count(b) - count(a))[0] : undefined;
}

function remedyFor(
  limit: Limit | undefined,
  { tunedBy, settings, failing, lastError }: ControllerStatus,
  { client, config }: ManagerStatus,
): Pick<ControllerDiagnosis, "setting" | "advice"> {
  const raise = (cause: string, setting: string | undefined, value: number, after = "") => {
    if (!setting) return { setting, advice: `${cause}, which no setting changes.${after}` };
    const flag = config?.fromFlags[setting];
    const how = flag
      ? ` It is set by ${flag}, which wins over the file: restart without that.`
      : config?.file
        ? ` Edit ${config.file}: it needs no restart.`
        : "";
    return { setting, advice: `${cause}. Raise ${setting} from ${value}.${how}${after}` };
  };
  const keyOf = (knob: string): string | undefined => tunedBy && `${tunedBy}.${knob}`;
  const failures = `${failing} keys are failing. The last error: ${lastError}`;
  const say = (advice: string | undefined) => ({ setting: undefined, advice });
  switch (limit) {
    case "workers":
      return raise(`all its ${settings.workers} workers are busy`, keyOf("workers"), settings.workers);
    case "rate":
      return raise("its queue's rate is reached", keyOf("rate"), settings.rate);
    case "client-cap":
      return raise("its requests wait for the client's cap", "client.qps", client.qps);
    case "retry-rate":
      return raise("its retries wait for their rate", keyOf("retryRate"), settings.retryRate, ` ${failures}`);
    case "api-server":
      return say("the API server is slow or sheds load, and no setting here would help.");
    case "rival":
      return say("it stands down while another program does its job, and starts by itself when that stops.");
    case "watch":
      return say("it is paused until its caches are live.");
    default:
      return say(limit === "errors" ? failures : undefined);
  }
}
