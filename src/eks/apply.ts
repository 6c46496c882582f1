import { TrimtabError } from "../api/errors.ts";
import { exponential } from "../queue/limiters.ts";
import type { Clock, Random } from "../time/clock.ts";
import { formatDuration } from "../time/duration.ts";
import { randomUuid } from "../time/random.ts";
import { sleep } from "../time/wait.ts";
import { entriesOf, isSame, type Values } from "./parameters.ts";
import { type Eks, EksError } from "./service.ts";

const backoff = exponential("500ms", "30s");

export interface ApplyOptions {
  eks: Eks;
  /** The calls that would take the cluster from the `live` values to the wanted ones. */
  callsFrom(live: Values): Values[];
  /** Milliseconds for each call, with any wait for an update that is in its way. */
  timeout: number;
  progress(line: string): void;
  clock: Clock;
  random: Random;
}

/** Makes the agreed calls in turn, each once the one before has succeeded. Gives the updates' ids. */
export async function apply(agreed: Values[], options: ApplyOptions): Promise<string[]> {
  const { eks, callsFrom, progress } = options;
  const ids: string[] = [];
  // The cluster's description can lag behind an update's success, so the values that were set are kept here.
  const done: Values = {};
  const allowed: Values = Object.assign({}, ...agreed);
  for (let wait = waiter(options); ; ) {
    // The plan is made again for each call, since the user's answer or someone else's update may have taken long.
    const [call] = callsFrom({ ...(await eks.cluster()).values, ...done });
    if (!call) return ids;
    if (!entriesOf(call).every(([name, value]) => isSame(value, allowed[name]))) {
      throw new TrimtabError(`cluster ${eks.name} has changed since the plan was made: run this again`);
    }
    const id = await eks.begin(call, randomUuid(options.random)).catch(async (error) => {
      if (!(error instanceof EksError && error.status === 409)) throw error;
      await wait(`another update is in the way (${error.message})`);
    });
    if (!id) continue;
    progress(`update ${id} has begun, and goes on even if you stop this`);
    await follow(id, eks, wait);
    progress(`update ${id} has succeeded`);
    ids.push(id);
    Object.assign(done, call);
    wait = waiter(options);
  }
}

/** Waits for an update to end. The cluster's own status proves nothing: it lags, and is ACTIVE after a failure too. */
async function follow(id: string, eks: Eks, wait: (why: string) => Promise<void>): Promise<void> {
  for (;;) {
    const update = await eks
      .update(id)
      .catch((error) => (error instanceof EksError && error.isTransient ? error : Promise.reject(error)));
    if (update instanceof EksError) await wait(update.message);
    else if (update.status === "Successful") return;
    else if (update.status !== "Failed" && update.status !== "Cancelled") await wait(`update ${id} is in progress`);
    else {
      const causes = (update.errors ?? []).map(({ errorCode, errorMessage, resourceIds = [] }) =>
        `\n  ${errorCode}: ${errorMessage} ${resourceIds.join(", ")}`.trimEnd(),
      );
      throw new TrimtabError(
        `update ${id} has ${update.status === "Failed" ? "failed" : "been cancelled"}${causes.join("")}`,
      );
    }
  }
}

/** Gives a function that says what is awaited and sleeps, longer each time, or throws once the time is up. */
function waiter({ clock, timeout, progress }: ApplyOptions): (why: string) => Promise<void> {
  const began = clock.elapsed();
  let waits = 0;
  return async (why) => {
    const spent = clock.elapsed() - began;
    if (spent >= timeout) throw new TrimtabError(`gave up after the ${formatDuration(timeout)} of --timeout: ${why}`);
    progress(`${formatDuration(Math.round(spent / 1000) * 1000)}: ${why}`);
    await sleep(clock, Math.min(backoff(++waits, why), timeout - spent));
  };
}
