import { type Context, type Duration, limiters, type Outcome, Pod, retryOnConflict } from "trimtab";
import { manager } from "./declared.ts";

declare const text: string;
declare const count: number;
declare const duration: Duration;
declare const context: Context;
const pods = manager.controller(Pod);

// A literal that is no duration is refused, wherever the function returns it.
// @ts-expect-error
pods.reconcile(() => ({ requeueAfter: "10 minutes" }));
// @ts-expect-error
pods.reconcile(async (_pod) => ({ requeueAfter: "10 minutes" }));
// @ts-expect-error
pods.reconcile(async (pod, { sleep }) => {
  await sleep(1);
  if (!pod.spec) return;
  if (!pod.status) return { requeueAfter: 5 };
  return pod.spec.nodeName ? { requeueAfter: "1m", priority: 1 } : { requeueAfter: "10" };
});
// @ts-expect-error
pods.finalizer("example.com/a", async () => ({ requeueAfter: "soon" }));
// @ts-expect-error
manager.controller("zones").reconcile(async (_zone) => ({ requeueAfter: "1h 30m" }));
// @ts-expect-error
pods.reconcile(async () => ({ requeAfter: "1m" }));
// @ts-expect-error
context.sleep("5 s");
// @ts-expect-error
context.sleep("");
// @ts-expect-error
limiters.exponential("5ms", "1min");
// @ts-expect-error
limiters.fastSlow("fast", "1m", 3);
// @ts-expect-error
limiters.maxWait(limiters.exponential(), "1w");

// Every valid literal compiles, and so does text that only the run time can check.
pods.reconcile(() => {});
pods.reconcile(async () => {});
pods.reconcile(async () => ({ priority: 1 }));
pods.reconcile(async () => ({ requeueAfter: "1h30m" }));
pods.reconcile(async () => ({ requeueAfter: text }));
pods.reconcile(async () => ({ requeueAfter: duration }));
pods.reconcile(async () => ({ requeueAfter: `${count}s` }));
pods.reconcile(async () => ({ requeueAfter: `${count}${text}` }));
pods.reconcile(async () => JSON.parse(text));
pods.reconcile(() => Promise.resolve({ requeueAfter: "1m" }));
pods.reconcile(() => Promise.reject(new Error()));
pods.reconcile(async (pod) => {
  if (!pod.spec) return;
  if (!pod.status) return { requeueAfter: 5 };
  return pod.spec.nodeName ? { requeueAfter: "1m", priority: 1 } : { requeueAfter: count > 0 ? text : undefined };
});
const widened = async () => ({ requeueAfter: "10m" });
const annotated = async (): Promise<Outcome> => ({ requeueAfter: "10m" });
pods.finalizer("example.com/a", widened).reconcile(annotated);
for (const valid of ["0", "-0", "+5s", "-1.5h", ".5s", "1.s", "2d", "1m30s500ms10us1ns", "5ms3s", "7µs"] as const) {
  context.sleep(valid);
}
context.sleep(duration);
retryOnConflict(async () => {}, context.sleep);
limiters.maxWait(limiters.exponential(5, text), "1m");
