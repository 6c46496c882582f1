import { ConfigMap, Pod } from "trimtab";
import { addVirtualNodes, InvalidInputError } from "trimtab/virtual-node";
import { describe, expect, test } from "vitest";
import { metric, sandbox } from "../../../test/support/helpers.ts";
import { ownedBy } from "../../../test/support/objects.ts";
import { puppet, virtualNode } from "../../../test/support/providers.ts";

const never = { restartPolicy: "Never" };
const quiet = { nodeName: "vn", kubelet: { enabled: false } };
const fail = (client, pod) =>
  client.patch(Pod, pod, { merge: { status: { phase: "Failed" } } }, { subresource: "status" });
const throwsAt = (wanted) => (verb) => {
  if (verb === wanted) throw new Error("the backend is down");
};
const hold = (provider, pod) => provider.held.set(pod.metadata.uid, { pod, report: { phase: "Running" } });

describe("a pod that is Failed in the API does not run on", () => {
  test("if that happened while the manager was away", async () => {
    const provider = puppet();
    const { cluster, client, operator, start } = await virtualNode(provider);
    const pod = await start("a");
    operator.crash({ restartAfter: "1s" });
    await fail(client, pod);
    await cluster.advance("2s");
    expect(provider.held.size).toBe(0);
  });

  test("if that happened while it was being created", async () => {
    const provider = puppet();
    const { cluster, client, start } = await virtualNode(provider);
    provider.before = (verb, _pod, { sleep }) => verb === "create" && sleep("5s");
    await fail(client, await start("a"));
    await cluster.advance("6s");
    expect([provider.calls, provider.held.size]).toEqual([["create a", "delete a"], 0]);
  });

  test("since one past its deadline fails only once it has stopped, even after a restart", async () => {
    const provider = puppet();
    const { cluster, operator, start, statusOf } = await virtualNode(provider);
    await start("a", { activeDeadlineSeconds: 10 });
    operator.crash({ restartAfter: "20s" });
    provider.before = throwsAt("delete");
    await cluster.advance("1m");
    expect((await statusOf("a")).phase).toBe("Running");
    provider.before = () => {};
    await cluster.advance("2m");
    expect([await statusOf("a"), provider.held.size]).toMatchObject([{ reason: "DeadlineExceeded" }, 0]);
  });
});

test("a pod that keeps being lost is started again at once, then after 10 s, 20 s and 40 s", async () => {
  const provider = puppet();
  const { cluster, start, statusOf } = await virtualNode(provider);
  const times = [];
  provider.before = (verb, pod) => {
    if (verb !== "create") return;
    times.push(cluster.clock.elapsed());
    cluster.clock.after(50, () => provider.report(pod, undefined));
  };
  await start("a");
  await cluster.advance("2m");
  expect(times.map((time) => Math.round((time - times[0]) / 1000))).toEqual([0, 0, 10, 30, 70]);
  expect((await statusOf("a")).reason).toBe("CrashLoopBackOff");
});

test("a pod that never appears counts as lost after a minute, though its provider pushes", async () => {
  const { cluster, start, statusOf } = await virtualNode(puppet({ createPod() {} }));
  await start("a", never);
  await cluster.advance("59s");
  expect((await statusOf("a")).phase).toBe("Pending");
  await cluster.advance("2s");
  expect(await statusOf("a")).toMatchObject({ phase: "Failed", reason: "NotFound" });
});

test("a limit on attempts abandons no pod that has run", async () => {
  const provider = puppet({ pushes: false });
  const queues = { syncPodsFromKubernetes: { attempts: 3 } };
  const { cluster, client, start, statusOf, find } = await virtualNode(provider, { queues });
  const [a, b] = [await start("a", never), await start("b")];
  provider.before = () => Promise.reject(new Error("the backend is down"));
  await client.delete(Pod, b);
  await cluster.advance("10m");
  provider.before = () => {};
  provider.report(a, { phase: "Succeeded" });
  await cluster.advance("2m");
  expect([(await statusOf("a")).phase, await find("b")]).toEqual(["Succeeded", undefined]);
});

describe("deletion", () => {
  test("keeps a success that no one had heard of", async () => {
    const provider = puppet();
    const { cluster, client, operator, start, statusOf } = await virtualNode(provider);
    const pod = await start("a", never, { finalizers: ["example.com/keep"] });
    operator.crash({ restartAfter: "1s" });
    provider.held.get(pod.metadata.uid).report = { phase: "Succeeded" };
    await client.delete(Pod, pod);
    await cluster.advance("2s");
    expect([(await statusOf("a")).phase, provider.held.size]).toEqual(["Succeeded", 0]);
  });

  test("ends with the grace period though the status cannot be had", async () => {
    const provider = puppet();
    const { cluster, client, start, find } = await virtualNode(provider);
    const pod = await start("a");
    provider.before = throwsAt("status");
    await client.delete(Pod, pod);
    await cluster.advance("29s");
    expect(await find("a")).toBeDefined();
    await cluster.advance("2s");
    expect(await find("a")).toBeUndefined();
  });

  test("can be forced within callTimeout on a provider that waits out the grace period", async () => {
    const provider = puppet();
    const { cluster, client, start } = await virtualNode(provider);
    const pod = await start("a", { terminationGracePeriodSeconds: 3600 });
    provider.before = (verb, _pod, { sleep, gracePeriod }) => verb === "delete" && sleep(gracePeriod);
    await client.delete(Pod, pod);
    await cluster.advance("1s");
    await client.delete(Pod, pod, { gracePeriodSeconds: 0 });
    await cluster.advance("61s");
    expect(provider.held.size).toBe(0);
  });

  test.for([{ name: "homeless" }, { name: "a/b", namespace: "default" }])(
    "of a dangling pod gets it as it was listed, and is not held up by %j",
    async (bad) => {
      const provider = puppet();
      const { cluster, start, statusOf } = await virtualNode(provider);
      const dangling = { machine: "i-1", metadata: { uid: "u", name: "x", namespace: "default" } };
      const deleted = [];
      provider.before = (verb, pod) => verb === "delete" && deleted.push(pod);
      hold(provider, { metadata: { uid: "b", ...bad } });
      hold(provider, dangling);
      await cluster.advance("2m");
      await start("x");
      expect([deleted, (await statusOf("x")).phase]).toEqual([[dangling], "Running"]);
    },
  );
});

describe("changes of config", () => {
  const volumes = [{ name: "v", configMap: { name: "files" } }];

  test("are heard though the pod's env can no longer be resolved", async () => {
    const heard = [];
    const provider = puppet({ configChanged: (_pod, { object }) => void heard.push(object?.data?.a) });
    const { cluster, client, operator, start } = await virtualNode(provider);
    for (const name of ["env", "files"]) await client.create(ConfigMap, { metadata: { name } });
    await start("a", {
      volumes,
      containers: [{ name: "main", image: "a", envFrom: [{ configMapRef: { name: "env" } }] }],
    });
    operator.crash({ restartAfter: "1s" });
    await client.delete(ConfigMap, { name: "env" });
    await cluster.advance("5s");
    await client.patch(ConfigMap, { name: "files" }, { merge: { data: { a: "new" } } });
    await cluster.advance("1s");
    expect(heard.at(-1)).toBe("new");
  });

  test("are no longer watched once a poll finds the pod finished", async () => {
    const provider = puppet({ pushes: false, configChanged() {} });
    const { cluster, operator, start } = await virtualNode(provider);
    const before = await metric(operator.manager, "trimtab_watch_live");
    provider.report(await start("a", { ...never, volumes }), { phase: "Succeeded" });
    await cluster.advance("10s");
    expect(await metric(operator.manager, "trimtab_watch_live")).toBe(before);
  });

  test("cannot be asked for with only some of a pod's fields", async () => {
    const provider = puppet({ configChanged() {}, pods: Pod.select({}) });
    await expect(virtualNode(provider)).rejects.toThrow("needs whole pods");
  });
});

test("a refused pod that is held back gets its Warning at once", async () => {
  const provider = puppet({ createPod: () => Promise.reject(new InvalidInputError("no")) });
  const { start, statusOf, eventsOf } = await virtualNode(provider);
  for (const name of "ab") await start(name, {}, ownedBy("ReplicaSet", "web"));
  expect([(await statusOf("b")).phase, await eventsOf("b")]).toEqual(["Pending", ["ProviderRefused"]]);
});

describe("with leader election", () => {
  const join = (cluster, identity, provider) =>
    cluster.run((manager) => addVirtualNodes(manager, provider, quiet), { leaderElection: { identity } });

  test("a provider that hangs as it starts shows in readiness, and fails the manager after 5 min", {
    tags: "long",
  }, async () => {
    const cluster = await sandbox();
    const operator = await join(cluster, "a", puppet({ start: () => new Promise(() => {}) }));
    const { manager } = operator;
    await cluster.advance("1m");
    expect(manager.problems()).toEqual(["virtual-node-controller is starting"]);
    await cluster.advance("5m");
    await expect(manager.stopped()).rejects.toThrow("start did not answer in 5m");
  });

  test("the Lease is not handed over while the provider is still stopping", { tags: "long" }, async () => {
    const cluster = await sandbox();
    const steps = [];
    const stop = () => new Promise((resolve) => cluster.clock.after(40_000, () => resolve(steps.push("stopped"))));
    const first = await join(cluster, "a", puppet({ stop }));
    await join(cluster, "b", puppet({ start: () => void steps.push("started") }));
    await cluster.advance("5s");
    void first.manager.stop();
    await cluster.advance("2m");
    expect(steps).toEqual(["stopped", "started"]);
  });
});
