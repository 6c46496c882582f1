import { TrimtabError } from "../../../index.ts";
import type { DrainSpec } from "../resource.ts";
import type { RolledPod } from "../views.ts";
import { Endpoint, isServerDown } from "./endpoint.ts";
import type { Drain, DrainHook, Waiting } from "./hook.ts";
import { asStopped, checkHoldsNothing } from "./stopped-pods.ts";

type Options = NonNullable<DrainSpec["http"]>;
type Call = Options["start"];

const DONE = [200, 204];
const NOT_YET = [409, 425, 503];
const ACCEPTED = 202;

/** Sends each step to the pod itself. A reply's body is never shown, since a reader of the status may have no right to see it. */
export function httpHook(options: Options): DrainHook {
  async function ask({ method, path }: Call, drain: Drain, pod = drain.pod): Promise<number> {
    if (pod === drain.pod && isServerDown(drain, options.port)) return 204;
    const endpoint = new Endpoint(options, drain);
    const body = method === "GET" ? undefined : { pod: drain.name, ip: drain.ip, purpose: drain.purpose };
    const status = await endpoint.send(endpoint.addressOf(pod as RolledPod), method, path, { body });
    // A pod that has answered has work to finish, so its drain must not be skipped if its server goes down later.
    if (drain.isStuck && pod === drain.pod) await drain.remember({ answered: "yes" });
    return status;
  }

  function judge({ method, path }: Call, status: number, isEnough: boolean): Waiting | undefined {
    if (isEnough) return undefined;
    if (status === ACCEPTED || NOT_YET.includes(status)) return { waiting: `${method} ${path} answers ${status}` };
    throw new TrimtabError(`${method} ${path} answered ${status}`);
  }

  async function tell(call: Call | undefined, drain: Drain, pod: RolledPod | undefined): Promise<void> {
    const status = call && pod ? await ask(call, drain, pod) : 204;
    if (call && !isSuccess(status)) throw new TrimtabError(`${call.method} ${call.path} answered ${status}`);
  }

  const { start, check, undo, cleanUp } = options;
  return {
    async start(drain) {
      const status = await ask(start, drain);
      return judge(start, status, isSuccess(status));
    },
    async check(drain) {
      if (drain.purpose === "Remove" && isServerDown(drain, options.port)) return checkHoldsNothing(asStopped(drain));
      const status = await ask(check ?? start, drain);
      return judge(check ?? start, status, DONE.includes(status)) ?? true;
    },
    undo: (drain) => tell(undo, drain, drain.pod),
    async cleanUp(drain) {
      const [peer] = drain.peers;
      if (cleanUp && !peer && drain.statefulSet.spec?.replicas !== 0)
        throw new TrimtabError("no pod is ready to be told");
      await tell(cleanUp, drain, peer);
    },
  };
}

const isSuccess = (status: number): boolean => status >= 200 && status < 300;
