import assert from "node:assert/strict";
import { isConditionTrue, isFinished } from "../api/conditions.ts";
import { Pod } from "../api/kinds.ts";
import type { Draft, KubeObject } from "../api/objects.ts";
import { type Duration, toMilliseconds } from "../time/duration.ts";
import type { LogOptions, Provider } from "../virtual-node/provider.ts";
import { checkUsage } from "../virtual-node/reports.ts";
import { addVirtualNodes } from "../virtual-node/virtual-nodes.ts";
import { NODE_NAME, ProviderBench } from "./provider-bench.ts";

export interface ConformanceOptions<Seen extends KubeObject> {
  /** Makes a provider with no pods. It is called for each check. */
  provider(): Provider<Seen> | Promise<Provider<Seen>>;
  /** Pods as your provider takes them. Their names, namespace and node are filled in. */
  pods: {
    /** Runs until it is deleted. */
    lasting: Draft<Pod>;
    /** These end by themselves. The checks for one that is left out are not made. */
    succeeding?: Draft<Pod>;
    failing?: Draft<Pod>;
  };
  /** For each call and each wait, in real time. Default: 10 s. */
  timeout?: Duration;
}

export interface ConformanceCheck {
  name: string;
  /** Rejects if the provider breaks the promise in the name. */
  run(): Promise<void>;
}

type Check = (bench: ProviderBench, draft: Draft<Pod>) => Promise<void>;

const GRACE = 1000;

async function running(bench: ProviderBench, draft: Draft<Pod>, name?: string): Promise<KubeObject> {
  const pod = await bench.store(draft, name);
  await bench.create(pod);
  await bench.untilPhase(pod, "Running");
  return pod;
}

const CALLED_ALONE: Record<string, Check> = {
  async "a pod that it never had is not found, and can be deleted"(bench, draft) {
    const pod = await bench.store(draft);
    assert.equal(await bench.status(pod), undefined, "podStatus must give undefined");
    await bench.delete(pod, GRACE);
    assert.equal(await bench.timesListed(pod), 0, "listPods must leave it out");
  },

  async "a pod that is created twice runs once"(bench, draft) {
    const pod = await running(bench, draft);
    await bench.create(pod);
    assert.equal((await bench.status(pod))?.phase, "Running", "a second createPod must leave it running");
    assert.equal(await bench.timesListed(pod), 1, "listPods must give it once");
  },

  async "a pod is known by its UID, and not by its name"(bench, draft) {
    const old = await bench.store(draft);
    await bench.manager.client.delete(Pod, old, { gracePeriodSeconds: 0 });
    const pod = await running(bench, draft);
    assert.equal(await bench.status(old), undefined, "podStatus must not answer for an earlier pod of that name");
    await bench.delete(old, 0);
    assert.equal((await bench.status(pod))?.phase, "Running", "deleting the earlier pod must leave this one");
  },

  async "a deleted pod is forgotten, however often it is deleted, and others run on"(bench, draft) {
    const [pod, other] = [await running(bench, draft), await running(bench, draft, "other")];
    await bench.delete(pod, GRACE);
    await bench.delete(pod, GRACE);
    await bench.untilForgotten(pod);
    await bench.delete(pod, 0);
    assert.equal((await bench.status(other))?.phase, "Running", "another pod must run on");
  },

  async "a pod can be deleted as listPods gave it, and with no grace"(bench, draft) {
    const pod = await running(bench, draft);
    for (const held of await bench.list()) await bench.delete(held, 0);
    await bench.untilForgotten(pod);
  },

  async "a pod that is deleted as it starts is forgotten"(bench, draft) {
    const pod = await bench.store(draft);
    await bench.create(pod);
    await bench.delete(pod, GRACE);
    await bench.untilForgotten(pod);
  },

  async "what it pushes, logs and counts, where it does, agrees with its status"(bench, draft) {
    const { provider, pushed } = bench;
    const pod = await running(bench, draft);
    const { uid } = pod.metadata;
    const container = { pod, name: draft.spec?.containers[0]?.name ?? "" };
    const used = checkUsage((await bench.call("usage", (call) => provider.usage?.(pod, call))) ?? {});
    for (const name of Object.keys(used)) {
      assert.ok(
        draft.spec?.containers.some((it) => it.name === name),
        `usage names ${name}, which is no container`,
      );
    }
    await bench.call("logs", async ({ signal }) => {
      const unset = { follow: false, previous: false, timestamps: false, limitBytes: undefined, since: undefined };
      const options: LogOptions = { ...unset, tailLines: 0, signal };
      for await (const chunk of (await provider.logs?.(container, options)) ?? []) {
        assert.equal(chunk.length, 0, "logs with tailLines 0 must be empty");
      }
    });
    // A status that podStatus gave at once after a call need not be pushed too.
    await bench.delete(pod, GRACE);
    const last = await bench.status(pod);
    if (!provider.watchPods || !last || isFinished(last)) return;
    await bench.until(
      "the pod's end to be pushed",
      () => pushed.has(uid) && (!pushed.get(uid) || isFinished(pushed.get(uid))),
    );
  },
};

const endsAs =
  (phase: "Succeeded" | "Failed"): Check =>
  async (bench, draft) => {
    const pod = await bench.store(draft);
    await bench.create(pod);
    const endsAtOnce = isFinished(await bench.status(pod));
    await bench.untilPhase(pod, phase);
    if (bench.provider.watchPods && !endsAtOnce) {
      await bench.until(`${phase} to be pushed`, () => bench.pushed.get(pod.metadata.uid)?.phase === phase);
    }
    await bench.create(pod);
    assert.equal((await bench.status(pod))?.phase, phase, "a second createPod must not run it again");
    assert.equal(await bench.timesListed(pod), 1, "listPods must give it until it is deleted");
    await bench.delete(pod, GRACE);
    await bench.untilForgotten(pod);
  };

const underController: Check = async (bench, draft) => {
  const { manager, provider } = bench;
  addVirtualNodes(manager, provider, { nodeName: NODE_NAME, pollPeriod: "20ms", kubelet: { enabled: false } });
  const starting = manager.start().then(() => manager.stopped());
  const pod = await bench.store(draft);
  const read = (): Promise<Pod | undefined> =>
    Promise.race([manager.client.find(Pod, pod), starting.then(() => undefined)]);
  await bench.until("the pod to be Ready", async () => isConditionTrue((await read())?.status?.conditions, "Ready"));
  await manager.client.delete(Pod, pod, { gracePeriodSeconds: GRACE / 1000 });
  await bench.until("the pod to leave the API", async () => !(await read()));
  await bench.untilForgotten(pod);
};

/** The promises that a provider must keep, as checks for any test runner. They need no cluster, and run in real time. */
export function providerConformance<Seen extends KubeObject>(options: ConformanceOptions<Seen>): ConformanceCheck[] {
  const { lasting, succeeding, failing } = options.pods;
  const alone =
    (check: Check): Check =>
    (bench, draft) =>
      bench.startAlone().then(() => check(bench, draft));
  const all: [name: string, check: Check, draft: Draft<Pod> | undefined][] = [
    ...Object.entries(CALLED_ALONE).map(([name, check]): [string, Check, Draft<Pod>] => [name, alone(check), lasting]),
    ["a pod that succeeds stays Succeeded until it is deleted", alone(endsAs("Succeeded")), succeeding],
    ["a pod that fails stays Failed until it is deleted", alone(endsAs("Failed")), failing],
    ["under the controller, a pod turns Ready, and goes when it is deleted", underController, lasting],
  ];
  return all.flatMap(([name, check, draft]) => {
    const run = async (): Promise<void> => {
      const provider = (await options.provider()) as unknown as Provider<KubeObject>;
      const bench = await ProviderBench.open(provider, toMilliseconds(options.timeout ?? "10s"));
      await check(bench, draft as Draft<Pod>).finally(() => bench.close());
    };
    return draft ? { name, run } : [];
  });
}
