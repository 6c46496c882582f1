import { ConfigMap, limiters, Pod } from "trimtab";
import { addVirtualNodes, InvalidInputError, WorkloadNotFoundError } from "trimtab/virtual-node";
import { describe, expect, test } from "vitest";
import { gate, metric } from "../../../test/support/helpers.ts";
import { namesOf, ownedBy } from "../../../test/support/objects.ts";
import { conditionsOf, puppet, virtualNode } from "../../../test/support/providers.ts";
import { seededRandom } from "../../time/random.ts";

const failing =
  (verb, name, error = new Error("no capacity")) =>
  (called, pod) => {
    if (called === verb && pod.metadata.name === name) throw error;
  };
const setStatus = (client, pod, status) => client.patch(Pod, pod, { strategic: { status } }, { subresource: "status" });

describe.for([true, false])("with statuses pushed: %s", (pushes) => {
  test("a pod runs with one write, finishes, and keeps its times", async () => {
    const provider = puppet({ pushes });
    const { cluster, start, statusOf, eventsOf } = await virtualNode(provider);
    const writes = cluster.inject("latency", { kind: Pod, verbs: ["patch"], delay: 0 });
    const pod = await start("a", { restartPolicy: "Never", initContainers: [{ name: "init", image: "i" }] });
    await cluster.advance("1m");
    const running = await statusOf("a");
    expect([running.phase, writes.hits]).toEqual(["Running", 1]);
    expect(conditionsOf(running)).toEqual({
      PodScheduled: "True",
      Initialized: "True",
      ContainersReady: "True",
      Ready: "True",
    });
    expect(running.initContainerStatuses[0].state.terminated.exitCode).toBe(0);

    provider.report(pod, { phase: "Failed", exitCode: 3 });
    await cluster.advance(pushes ? 0 : "5s");
    const { phase, containerStatuses } = await statusOf("a");
    const { startedAt } = running.containerStatuses[0].state.running;
    expect([phase, containerStatuses[0].state.terminated]).toMatchObject(["Failed", { exitCode: 3, startedAt }]);
    expect([provider.calls, await eventsOf("a")]).toEqual([["create a"], ["ProviderCreateSuccess"]]);
  });

  test("a pod that stops 2 s into 30 s of grace gets its last status and goes at 2 s", async () => {
    const provider = Object.assign(puppet({ pushes }), { lingers: true });
    const { cluster, client, start, find } = await virtualNode(provider);
    const pod = await start("a", {}, { finalizers: ["example.com/hold"] });
    await client.delete(Pod, pod);
    await cluster.advance(1999);
    expect((await find("a")).metadata.deletionGracePeriodSeconds).toBe(30);
    provider.report(pod, { phase: "Succeeded" });
    await cluster.advance(1);
    expect(await find("a")).toMatchObject({
      metadata: { deletionGracePeriodSeconds: 0 },
      status: { phase: "Succeeded" },
    });
    expect(provider.calls).toEqual(["create a", "delete a"]);
  });

  test("a lost pod is created again and counts a restart, unless its policy is Never", async () => {
    const provider = puppet({ pushes });
    const { cluster, start, statusOf, eventsOf } = await virtualNode(provider);
    for (const pod of [await start("always"), await start("never", { restartPolicy: "Never" })])
      provider.report(pod, undefined);
    await cluster.advance("6s");
    expect((await statusOf("always")).containerStatuses).toMatchObject([
      { ready: true, restartCount: 1, lastState: { terminated: { exitCode: -137, reason: "NotFound" } } },
    ]);
    expect(await statusOf("never")).toMatchObject({ phase: "Failed", reason: "NotFound" });
    expect(provider.calls).toEqual(["create always", "create never", "create always"]);
    expect(await eventsOf("always")).toContain("ProviderLostPod");
  });

  test("nonsense is named in that pod's status and Events, and is forgiven", async () => {
    const provider = puppet({ pushes });
    const { cluster, start, statusOf, eventsOf } = await virtualNode(provider);
    const [pod] = [await start("a"), await start("b")];
    provider.report(pod, { phase: "Running", podIP: "soon" });
    await cluster.advance("5s");
    expect(await statusOf("a")).toMatchObject({
      phase: "Running",
      reason: "ProviderFailed",
      message: expect.stringContaining("podIP"),
    });
    expect([await eventsOf("a"), (await statusOf("b")).reason]).toEqual([
      ["ProviderCreateSuccess", "ProviderStatusInvalid"],
      undefined,
    ]);
    provider.report(pod, { phase: "Running", podIP: "10.0.0.1" });
    await cluster.advance("5s");
    const { reason, podIP } = await statusOf("a");
    expect([reason, podIP]).toEqual([undefined, "10.0.0.1"]);
  });
});

describe("deletion", () => {
  test("the provider is told first, with the whole pod, even of one that never showed as running", async () => {
    const provider = puppet();
    const { client, start, find, flush } = await virtualNode(provider);
    const seen = [];
    provider.before = async (verb, pod) => {
      if (verb === "create") throw new Error("not yet");
      if (verb === "delete") seen.push(pod.spec.containers[0].name, !!(await find("a")));
    };
    await client.delete(Pod, await start("a"));
    await flush();
    expect([seen, await find("a")]).toEqual([["main", true], undefined]);
  });

  test("a pod that will not stop leaves at the end of a shortened grace, and its successor waits for it", async () => {
    const provider = Object.assign(puppet(), { lingers: true });
    const { cluster, client, start, find, statusOf, flush } = await virtualNode(provider);
    const graces = [];
    provider.before = (verb, _pod, call) => verb === "delete" && graces.push(call.gracePeriod);
    const old = await start("a");
    await client.delete(Pod, old);
    await cluster.advance("1s");
    await client.delete(Pod, old, { gracePeriodSeconds: 10 });
    await cluster.advance(8999);
    expect(await find("a")).toBeDefined();
    await cluster.advance(1);
    expect([graces.slice(0, 3), await find("a")]).toEqual([[30_000, 9000, 0], undefined]);

    const successor = await start("a");
    await cluster.advance("1m");
    expect(await statusOf("a")).toMatchObject({ phase: "Pending", reason: "WaitingForEarlierPod" });
    provider.report(old, { phase: "Failed" });
    await flush();
    const { phase, reason } = await statusOf("a");
    expect([phase, reason, provider.held.has(successor.metadata.uid)]).toEqual(["Running", undefined, true]);
  });

  test("a pod stays, and says why, while the provider cannot delete it", async () => {
    const provider = puppet();
    const { cluster, client, start, find, statusOf } = await virtualNode(provider);
    provider.before = failing("delete", "a");
    await client.delete(Pod, await start("a"));
    await cluster.advance("5m");
    expect(await statusOf("a")).toMatchObject({ phase: "Running", reason: "ProviderFailed", message: "no capacity" });
    provider.held.clear();
    provider.before = failing("delete", "a", new WorkloadNotFoundError("gone"));
    await cluster.advance("1m");
    expect(await find("a")).toBeUndefined();
  });

  test("a pod that was cut short does not end as Succeeded unless it runs for ever", async () => {
    const { client, start, statusOf, flush } = await virtualNode(puppet());
    for (const restartPolicy of ["Always", "OnFailure", "Never"]) {
      await client.delete(Pod, await start(restartPolicy.toLowerCase(), { restartPolicy }, { finalizers: ["a.b/c"] }));
    }
    await flush();
    const statuses = await Promise.all(["always", "onfailure", "never"].map(statusOf));
    expect(statuses.map(({ phase, reason }) => `${phase} ${reason}`)).toEqual([
      "Succeeded Terminated",
      "Failed Terminated",
      "Failed Terminated",
    ]);
  });

  test("a name that is used again while the watch is down loses its old workload before it gets the new", async () => {
    const provider = puppet();
    const { cluster, client, start, add } = await virtualNode(provider);
    const old = await start("a");
    cluster.inject("expired-watch", { kind: Pod, times: 1 });
    await client.delete(Pod, old, { gracePeriodSeconds: 0 });
    const { metadata } = await add("a");
    await cluster.settle();
    expect([provider.calls, [...provider.held.keys()]]).toEqual([["create a", "delete a", "create a"], [metadata.uid]]);
  });

  test("after a restart, dangling pods go, held ones are not created again, and another node's are left", async () => {
    const provider = puppet();
    const { cluster, client, operator, start, add } = await virtualNode(provider);
    const [gone] = [await start("gone"), await start("kept")];
    const foreign = await add("foreign", { nodeName: "other" });
    provider.held.set(foreign.metadata.uid, { pod: foreign, report: { phase: "Running" } });
    operator.crash({ restartAfter: "1s" });
    await client.delete(Pod, gone, { gracePeriodSeconds: 0 });
    await add("gone");
    provider.calls.length = 0;
    await cluster.advance("3m");
    expect(provider.calls.toSorted()).toEqual(["create gone", "delete gone", "update kept"]);
    expect(provider.calls.indexOf("delete gone")).toBeLessThan(provider.calls.indexOf("create gone"));
  });

  test.for(["the API cannot be asked about it", "it is deleted before the node is served"])(
    "after a restart, a pod goes before its namesake comes, though %s",
    { tags: "long" },
    async (trouble) => {
      const provider = puppet();
      const { cluster, client, operator, start, add } = await virtualNode(provider);
      const old = await start("a");
      operator.crash({ restartAfter: "1s" });
      if (trouble.includes("API")) {
        cluster.inject("500", { kind: Pod, verbs: ["get"], times: 2 });
      } else {
        provider.nodeStatus = (_node, { sleep }) => sleep("2s");
        await cluster.advance("2s");
      }
      provider.calls.length = 0;
      await client.delete(Pod, old, { gracePeriodSeconds: 0 });
      await add("a");
      await cluster.advance("3m");
      expect(provider.calls).toEqual(["delete a", "create a"]);
    },
  );

  test("a dangling pod is not deleted on a failed read", async () => {
    const provider = puppet();
    const { cluster } = await virtualNode(provider);
    provider.held.set("u", {
      pod: { metadata: { uid: "u", name: "x", namespace: "default" } },
      report: { phase: "Running" },
    });
    const fault = cluster.inject("500", { kind: Pod, verbs: ["get"] });
    await cluster.advance("5m");
    expect(provider.calls).toEqual([]);
    fault.remove();
    await cluster.advance("2m");
    expect(provider.calls).toEqual(["delete x"]);
  });

  test("a pod that someone else ends, or that passes its deadline, is stopped", async () => {
    const provider = puppet();
    const { cluster, client, start, statusOf } = await virtualNode(provider);
    await start("late", { activeDeadlineSeconds: 60 });
    await setStatus(client, await start("ended"), { phase: "Failed", reason: "Evicted" });
    await cluster.advance("59s");
    expect(provider.calls.slice(2)).toEqual(["delete ended"]);
    await cluster.advance("1s");
    expect([await statusOf("late"), await statusOf("ended")]).toMatchObject([
      { phase: "Failed", reason: "DeadlineExceeded" },
      { phase: "Failed", reason: "Evicted" },
    ]);
    expect(provider.held.size).toBe(0);
  });
});

describe("status", () => {
  test("ours is put back when it drifts, and others' labels and conditions stay", async () => {
    const provider = puppet();
    const { client, start, find, flush } = await virtualNode(provider);
    const pod = await start("a");
    await setStatus(client, pod, {
      conditions: [
        { type: "Ready", status: "False" },
        { type: "Theirs", status: "True" },
      ],
    });
    await flush();
    expect(provider.calls).toEqual(["create a"]);
    await client.patch(Pod, pod, { merge: { metadata: { labels: { edited: "yes" } } } });
    provider.report(pod, { phase: "Running", podIP: "10.0.0.2" });
    await flush();
    const { metadata, status } = await find("a");
    expect([metadata.labels, conditionsOf(status), status.podIP]).toMatchObject([
      { edited: "yes" },
      { Ready: "True", Theirs: "True" },
      "10.0.0.2",
    ]);
    expect(provider.calls).toEqual(["create a", "update a"]);
  });

  test("a readiness gate holds Ready back", async () => {
    const { client, start, statusOf, flush } = await virtualNode(puppet());
    const pod = await start("a", { readinessGates: [{ conditionType: "example.com/lb" }] });
    expect(conditionsOf(await statusOf("a"))).toMatchObject({ ContainersReady: "True", Ready: "False" });
    await setStatus(client, pod, { conditions: [{ type: "example.com/lb", status: "True" }] });
    await flush();
    expect(conditionsOf(await statusOf("a")).Ready).toBe("True");
  });

  test("a slow poll does not overwrite a newer report", async () => {
    const slow = gate();
    const provider = puppet({ podStatus: (pod) => (provider.held.has(pod.metadata.uid) ? slow : undefined) });
    const { add, statusOf, cluster } = await virtualNode(provider);
    const pod = await add("a");
    await cluster.clock.advance(0);
    provider.report(pod, { phase: "Running" });
    slow.open({ phase: "Pending" });
    await cluster.settle();
    expect(conditionsOf(await statusOf("a")).Ready).toBe("True");
  });

  test("a poll that fails changes no phase and starts nothing", async () => {
    const provider = puppet({ pushes: false });
    const { cluster, start, statusOf } = await virtualNode(provider);
    await start("a");
    provider.before = failing("status", "a");
    await cluster.advance("10m");
    expect([await statusOf("a"), provider.calls]).toMatchObject([
      { phase: "Running", message: "no capacity" },
      ["create a"],
    ]);
  });
});

describe("a provider that fails", () => {
  test("is retried without end at a capped delay, even for a pod that is never restarted", async () => {
    const provider = puppet();
    const { cluster, start, statusOf, eventsOf } = await virtualNode(provider);
    const times = [];
    provider.before = (verb, pod) =>
      verb === "create" && times.push(cluster.clock.elapsed()) && failing(verb, "a")(verb, pod);
    await start("a", { restartPolicy: "Never" });
    await cluster.advance("1h");
    const waits = times.slice(1).map((time, at) => time - times[at]);
    expect([waits.slice(0, 3), Math.max(...waits), waits.length > 60]).toEqual([[5, 10, 20], 60_000, true]);
    expect(await statusOf("a")).toMatchObject({ phase: "Pending", reason: "ProviderFailed", message: "no capacity" });
    expect(new Set(await eventsOf("a"))).toEqual(new Set(["ProviderCreateFailed"]));
    provider.before = () => {};
    await cluster.advance("1m");
    expect((await statusOf("a")).phase).toBe("Running");
  });

  test("fails the pod at a configured limit: attempt 20 comes after 3,310.7 s with virtual-kubelet's backoff", async () => {
    const provider = Object.assign(puppet(), { before: failing("create", "a") });
    const queues = { syncPodsFromKubernetes: { attempts: 20, backoff: "10ms", maxBackoff: "1000s" } };
    const { cluster, start, statusOf } = await virtualNode(provider, { queues });
    await start("a");
    await cluster.advance("3310.7s");
    expect((await statusOf("a")).phase).toBe("Pending");
    await cluster.advance("0.1s");
    expect(await statusOf("a")).toMatchObject({ phase: "Failed", message: "gave up after attempt 20: no capacity" });
    expect(provider.calls.slice(19)).toEqual(["create a", "delete a"]);
  });

  test("for good fails the pod at once, and an owner's next pods ever more slowly", async () => {
    const provider = puppet({ createPod: () => Promise.reject(new InvalidInputError("no GPUs", { reason: "NoGPU" })) });
    const { cluster, client, start, statusOf } = await virtualNode(provider);
    for (const name of "abcd") await start(name, {}, ownedBy("ReplicaSet", "web"));
    const failed = async () => (await namesOf(client, Pod.where({ fields: "status.phase=Failed" }))).length;
    expect([await statusOf("a"), await statusOf("d")]).toMatchObject(
      ["Failed", "Pending"].map((phase) => ({ phase, reason: "NoGPU", message: "no GPUs" })),
    );
    const counts = [];
    for (let second = 1; second <= 7; second++) counts.push(await cluster.advance("1s").then(failed));
    expect(counts).toEqual([2, 2, 3, 3, 3, 3, 4]);
  });

  test("in an update leaves the phase alone", async () => {
    const provider = puppet();
    const { cluster, client, start, statusOf } = await virtualNode(provider);
    const pods = [await start("a"), await start("b")];
    provider.before = (verb, pod) =>
      failing("update", "a")(verb, pod) ?? failing("update", "b", new InvalidInputError("never"))(verb, pod);
    for (const pod of pods) await client.patch(Pod, pod, { merge: { metadata: { labels: { new: "1" } } } });
    await cluster.advance("1m");
    expect([await statusOf("a"), await statusOf("b")]).toMatchObject([
      { phase: "Running", reason: "ProviderFailed" },
      { phase: "Running", reason: "ProviderRefused" },
    ]);
    expect(provider.calls.filter((it) => it === "update b")).toHaveLength(1);
  });

  test("by hanging holds up only that pod, is told to stop, and leaks nothing if it succeeds late", async () => {
    const provider = puppet();
    const { cluster, client, start, statusOf, find } = await virtualNode(provider);
    const signals = [];
    provider.before = (verb, { metadata }, { signal, sleep }) =>
      verb === "create" && metadata.name === "a" && signals.push(signal) && sleep("10m");
    const [pod] = [await start("a"), await start("b")];
    expect((await statusOf("b")).phase).toBe("Running");
    await cluster.advance("1m");
    expect([await statusOf("a"), signals[0].aborted]).toMatchObject([
      { message: "the provider's createPod did not answer in 1m" },
      true,
    ]);
    await client.delete(Pod, pod);
    await cluster.advance("2m");
    expect(await find("a")).toBeUndefined();
    await cluster.advance("10m");
    expect([...provider.held.values()].map((it) => it.pod.metadata.name)).toEqual(["b"]);
  });

  test("cannot change the cache", async () => {
    const { start, statusOf } = await virtualNode(puppet({ createPod: (pod) => void pod.spec.tolerations.pop() }));
    await start("a");
    expect((await statusOf("a")).reason).toBe("ProviderFailed");
  });
});

describe("the queues", () => {
  async function timeToRun(count, options, manager) {
    const { cluster, client, add } = await virtualNode(puppet(), { events: "warnings", ...options }, { manager });
    const began = cluster.clock.elapsed();
    for (let at = 0; at < count; at++) await add(`pod-${at}`);
    await cluster.settle();
    expect(await namesOf(client, Pod.where({ fields: "status.phase=Running" }))).toHaveLength(count);
    return (cluster.clock.elapsed() - began) / 1000;
  }

  test("limit only retries by default, and 1,000 pods take 90 s at 10 a second and 198 s at 5 requests a second", {
    tags: "long",
  }, async () => {
    expect(await timeToRun(1000)).toBe(0);
    expect(await timeToRun(1000, { queues: { syncPodsFromKubernetes: { rate: 10, burst: 100 } } })).toBeCloseTo(90, 0);
    expect(await timeToRun(1000, {}, { qps: 5, burst: 10 })).toBeCloseTo(198, 0);
  });

  test("each take their own settings, limiter and retry policy, and have their own metrics", async () => {
    const asked = [];
    const own = (name, delay) => ({
      workers: delay,
      limiter: limiters.fastSlow(delay, delay, 0),
      retryPolicy: ({ failingFor }) => asked.push(`${name} ${failingFor}`) && "backoff",
    });
    const queues = {
      syncPodsFromKubernetes: own("sync", 3),
      syncPodStatusFromProvider: own("status", 5),
      deletePodsFromKubernetes: own("delete", 7),
    };
    let failures = 2;
    const provider = Object.assign(puppet(), {
      before: (verb) => verb === "delete" && failures-- > 0 && Promise.reject(new Error()),
    });
    const { cluster, client, operator, add } = await virtualNode(provider, { queues });
    cluster.inject("conflict", { kind: Pod, verbs: ["patch"], times: 2 });
    const pod = await add("a");
    await cluster.settle();
    cluster.inject("conflict", { kind: Pod, verbs: ["delete"], times: 2 });
    await client.delete(Pod, pod);
    await cluster.settle();
    expect(asked).toEqual(["status 0", "status 5", "sync 0", "sync 3", "delete 0", "delete 7"]);
    const workers = Object.keys(queues).map((controller) =>
      metric(operator.manager, "controller_runtime_max_concurrent_reconciles", { controller }),
    );
    expect(await Promise.all(workers)).toEqual([3, 5, 7]);
  });

  test("of a second provider on one manager get names of their own", async () => {
    const { cluster, start, statusOf } = await virtualNode(puppet());
    await cluster.run((manager) => {
      for (const nodeName of ["x", "y"]) addVirtualNodes(manager, puppet(), { nodeName, kubelet: { enabled: false } });
    });
    await start("a", { nodeName: "y" });
    expect((await statusOf("a")).phase).toBe("Running");
  });
});

test("a provider hears of changes to the ConfigMaps that its pods name, and only those are watched", async () => {
  const heard = [];
  let failures = 1;
  const provider = puppet({
    configChanged(pod, { kind, name, object }) {
      if (object?.data.a === "2" && failures-- > 0) throw new Error("busy");
      heard.push(`${pod.metadata.name} ${kind} ${name} ${object?.data.a}`);
    },
  });
  const { cluster, client, operator, add } = await virtualNode(provider);
  const set = (name, a) => client.apply(ConfigMap, { metadata: { name }, data: { a } }).then(() => cluster.settle());
  const watched = () => metric(operator.manager, "trimtab_watch_live");
  const before = await watched();
  await set("named", "1");
  const pod = await add("p", { volumes: [{ name: "v", configMap: { name: "named" } }] });
  await set("other", "1");
  await set("named", "2");
  await client.delete(ConfigMap, { name: "named" });
  await cluster.settle();
  expect([heard, await watched()]).toEqual([["1", "2", undefined].map((it) => `p ConfigMap named ${it}`), before + 1]);
  await client.delete(Pod, pod);
  await cluster.settle();
  expect(await watched()).toBe(before);
});

test.for(Array.from({ length: Number(process.env.SEEDS ?? 12) }, (_, seed) => seed))(
  "under faults, the provider never has two pods of a name, and ends with just the API's (seed %i)",
  { tags: "long" },
  async (seed) => {
    const random = seededRandom(seed);
    const provider = puppet({ pushes: seed % 2 === 0 });
    const { cluster, client, add, find } = await virtualNode(provider, {}, { seed });
    const clashes = [];
    provider.before = async (verb, { metadata }, { sleep }) => {
      if (random() < 0.3) await sleep(random() * 3000);
      if (random() < 0.15) throw new Error("flaky");
      const namesakes = [...provider.held.values()].filter(
        ({ pod }) => pod.metadata.name === metadata.name && pod.metadata.uid !== metadata.uid,
      );
      if (verb === "create" && namesakes.length > 0) clashes.push(metadata.name);
    };
    const faults = ["500", "lost-reply", "conflict", "expired-watch", "stale-watch", "crash"].map((name) =>
      cluster.inject(name, { chance: 0.04 }),
    );
    for (let step = 0; step < 60; step++) {
      const name = `pod-${Math.floor(random() * 4)}`;
      const pod = await find(name);
      if (pod) await client.delete(Pod, pod, random() < 0.5 ? { gracePeriodSeconds: 0 } : {});
      if (!(await find(name)) && random() < 0.8) await add(name);
      await cluster.advance(random() * 2000);
    }
    for (const fault of faults) fault.remove();
    provider.before = () => {};
    await cluster.advance("5m");
    const { items } = await client.list(Pod);
    expect(
      items.map(({ metadata, status }) => [metadata.deletionTimestamp, conditionsOf(status).Ready, status.reason]),
    ).toEqual(items.map(() => [undefined, "True", undefined]));
    expect([[...provider.held.keys()].sort(), clashes]).toEqual([items.map(({ metadata }) => metadata.uid).sort(), []]);
  },
);

test("observedGeneration follows the spec, in the status and in our conditions, which keep their times", async () => {
  const { cluster, client, start, flush, statusOf } = await virtualNode(puppet());
  const writes = cluster.inject("latency", { kind: Pod, verbs: ["patch"], delay: 0 });
  await start("a");
  const before = await statusOf("a");
  expect([before.observedGeneration, writes.hits]).toEqual([1, 1]);
  await cluster.advance("1m");
  await client.patch(Pod, { name: "a" }, { merge: { spec: { activeDeadlineSeconds: 600 } } }).then(flush);
  expect(await statusOf("a")).toEqual({
    ...before,
    observedGeneration: 2,
    conditions: before.conditions.map((it) => ({ ...it, observedGeneration: 2 })),
  });
});
