/** Works out, from several samples of a manager's status, each controller's rates, bottleneck and setting to change. */
import type { ControllerStatus, Limit, ManagerStatus } from "./snapshot.ts";

export interface ControllerDiagnosis {
  name: string;
  depth: number;
  /** The mean milliseconds that a due key waited for its run. If no run started, the longest wait so far. */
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
      const history = samples.map((sample) => sample.controllers.find(({ name }) => name === now.name) ?? now);
      const since = (total: keyof ControllerStatus["totals"]): number =>
        now.totals[total] - (history[0] ?? now).totals[total];
      const heldBy = now.heldBy === "standby" ? now.heldBy : prevailing(history.map((it) => it.heldBy));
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

/** The commonest limit, if the controller was held back in most samples. A short burst is no bottleneck. */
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
  const fullKeyOf = (key: string): string | undefined => tunedBy && `${tunedBy}.${key}`;
  const failures = `${failing} keys are failing. The last error: ${lastError}`;
  const say = (advice: string | undefined) => ({ setting: undefined, advice });
  switch (limit) {
    case "workers":
      return raise(`all its ${settings.workers} workers are busy`, fullKeyOf("workers"), settings.workers);
    case "rate":
      return raise("its queue's rate is reached", fullKeyOf("rate"), settings.rate);
    case "client-cap":
      return raise("its requests wait for the client's cap", "client.qps", client.qps);
    case "retry-rate":
      return raise("its retries wait for their rate", fullKeyOf("retryRate"), settings.retryRate, ` ${failures}`);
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
