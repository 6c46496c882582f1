import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { metric, sandbox } from "../../../test/support/helpers.ts";
import { addNode, addPod, namesOf, ownedBy } from "../../../test/support/objects.ts";
import { Event, formatTime, isFinished, Namespace, Node, Pod } from "../../index.ts";
import { addPodGC } from "../index.ts";
import { Cap } from "./cap.ts";
import { JOB_FINALIZER, reportedFinish } from "./pods.ts";
import { sweep } from "./sweeps.ts";

const MINUTE = 60_000;

async function setUp(options) {
  const cluster = await sandbox(options);
  const { client, clock } = cluster;
  await client.create(Namespace, { metadata: { name: "other" } });
  const decisions = [];
  return {
    cluster,
    client,
    decisions,
    /** `minutes` is how long ago its node says that it finished. That gives it a place in line, and no age. */
    finished: (key, minutes, more) =>
      addPod(client, key, { phase: "Succeeded", finishedAt: clock.now() - minutes * MINUTE, ...more }),
    async start(settings, managerOptions) {
      const operator = await cluster.run((manager) => {
        addPodGC(manager, settings);
        manager.onDecision((decision) => decisions.push(decision));
      }, managerOptions);
      return operator.manager;
    },
    async left(wait = 0) {
      await cluster.advance(wait);
      await cluster.settle();
      return namesOf(client, Pod.select({}));
    },
  };
}

describe("the terminated sweep", () => {
  test("by default 12,500 finished pods stay, and of 12,503 three go", { tags: "long" }, async () => {
    const { finished, start, left } = await setUp();
    for (let pod = 0; pod < 12_500; pod++) await finished(`pod-${pod}`, 20_000 - pod);
    await start();
    expect(await left()).toHaveLength(12_500);
    for (const name of "xyz") await finished(name, 0);
    const names = new Set(await left());
    expect([names.size, ["pod-2", "pod-3", "z"].map((name) => names.has(name))]).toEqual([12_500, [false, true, true]]);
  });

  test("evicted pods go first, and then the first to have finished", async () => {
    const { finished, start, left } = await setUp();
    await finished("a", 4);
    await finished("b", 3, { phase: "Failed" });
    await finished("c", 2);
    await finished("d", 1, { phase: "Failed", reason: "Evicted" });
    await start({ terminatedPodGCThreshold: 2 });
    expect(await left()).toEqual(["b", "c"]);
  });

  test("which reasons go first is a setting", async () => {
    const { finished, start, left } = await setUp();
    await finished("old", 9, { phase: "Failed", reason: "Evicted" });
    await finished("shut-down", 1, { phase: "Failed", reason: "Terminated" });
    await start({ terminatedPodGCThreshold: 1, deleteFirstReasons: ["Terminated"] });
    expect(await left()).toEqual(["old"]);
  });

  test("a tie goes by name and not by namespace, and pods that have not finished do not count", async () => {
    const { client, finished, start, left } = await setUp();
    await finished("default/z", 1);
    await finished("other/m", 1);
    for (const phase of ["Pending", "Running", "Unknown"]) await addPod(client, phase.toLowerCase(), { phase });
    await start({ terminatedPodGCThreshold: 1 });
    expect(await left()).toEqual(["pending", "running", "unknown", "z"]);
  });

  test.for([0, -1])("a threshold of %i turns it off", async (terminatedPodGCThreshold) => {
    const { finished, start, left } = await setUp();
    for (const name of "ab") await finished(name, 1000);
    await start({ terminatedPodGCThreshold });
    expect(await left("1h")).toEqual(["a", "b"]);
  });

  test("a long job that has just finished outlasts a short one that finished earlier, and no time passes first", async () => {
    const { cluster, client, finished, start } = await setUp();
    const long = await addPod(client, "long", { phase: "Running" });
    await cluster.advance("48h");
    await finished("short", 60);
    await start({ terminatedPodGCThreshold: 1 });
    const containerStatuses = [{ name: "main", state: { terminated: { finishedAt: "2030-01-03T00:00:00Z" } } }];
    await client.patch(
      Pod,
      long,
      { merge: { status: { phase: "Succeeded", containerStatuses } } },
      { subresource: "status" },
    );
    await cluster.advance(0);
    expect(await namesOf(client, Pod)).toEqual(["long"]);
  });

  test("a pod held by a finalizer is deleted once, leaves the count, and is reported after 5 minutes", async () => {
    const { client, finished, start, left } = await setUp();
    await finished("held", 3, { metadata: { finalizers: [JOB_FINALIZER] } });
    for (const name of "bc") await finished(name, 1);
    const manager = await start({ terminatedPodGCThreshold: 2 });
    expect([await left("4m"), await namesOf(client, Event)]).toEqual([["b", "c", "held"], []]);
    await left("1h");
    expect(
      await metric(manager, "pod_gc_collector_force_delete_pods_total", { namespace: "default", reason: "terminated" }),
    ).toBe(1);
    expect(await metric(manager, "trimtab_pod_gc_held_pods", { finalizer: JOB_FINALIZER })).toBe(1);
    expect((await client.list(Event)).items).toMatchObject([{ type: "Warning", reason: "HeldByFinalizer", count: 1 }]);
  });

  test("a pod that finishes while it terminates does not push out one that would stay", async () => {
    const { client, finished, start, left } = await setUp();
    await addNode(client, "n");
    await finished("stays", 9);
    const pod = await addPod(client, "replaced", { node: "n", phase: "Running" });
    await start({ terminatedPodGCThreshold: 1 });
    await client.delete(Pod, pod);
    await client.patch(Pod, pod, { merge: { status: { phase: "Succeeded" } } }, { subresource: "status" });
    expect(await left()).toEqual(["stays"]);
  });

  test.for(["dropped-watch", "expired-watch"])(
    "deletions missed during a %s are counted before any more pods go",
    async (fault) => {
      const { cluster, client, finished, start, left } = await setUp();
      const pods = [];
      for (let pod = 0; pod < 400; pod++) pods.push(await finished(`pod-${pod}`, 500 - pod));
      await start({ terminatedPodGCThreshold: 200, sweeps: ["terminated"] }, { qps: 40 });
      await cluster.advance("1s");
      cluster.inject(fault, { times: 1 });
      await cluster.advance("100ms");
      cluster.inject("stale-watch", { delay: "3s" });
      for (const pod of pods.slice(200)) await client.delete(Pod, pod);
      const before = await namesOf(client, Pod);
      expect([before.length < 200, await left("1m")]).toEqual([true, before]);
    },
  );

  test("a pod that takes the name of one that was due for deletion is not deleted in its place", async () => {
    const { cluster, client, finished, start, left } = await setUp();
    const doomed = await finished("a", 2);
    await finished("b", 1);
    cluster.inject("latency", { verbs: ["delete"] });
    await start({ terminatedPodGCThreshold: 1 });
    await client.delete(Pod, doomed);
    await addPod(client, "a", { phase: "Running" });
    expect(await left("1m")).toEqual(["a", "b"]);
  });
});

describe("the orphaned sweep", () => {
  async function orphan(settings) {
    const fixture = await setUp();
    await addNode(fixture.client, "n");
    await addPod(fixture.client, "a", { node: "n", phase: "Running", metadata: { finalizers: ["example.com/look"] } });
    const manager = await fixture.start(settings);
    await fixture.cluster.advance("5s");
    await fixture.client.delete(Node, { name: "n" });
    const phaseAfter = async (wait) => {
      await fixture.cluster.advance(wait);
      return (await fixture.client.get(Pod, { name: "a" })).status.phase;
    };
    return { ...fixture, manager, phaseAfter };
  }

  test("40 s after its node goes, a pod is failed, marked as disrupted, and deleted", async () => {
    const { client, phaseAfter } = await orphan();
    expect([await phaseAfter("39999ms"), await phaseAfter("1ms")]).toEqual(["Running", "Failed"]);
    expect(await client.get(Pod, { name: "a" })).toMatchObject({
      metadata: { deletionGracePeriodSeconds: 0, finalizers: ["example.com/look"] },
      status: {
        observedGeneration: 1,
        conditions: [{ type: "DisruptionTarget", status: "True", reason: "DeletionByPodGC" }],
      },
    });
  });

  test("a node that comes back in time saves it, and going again starts a new wait", async () => {
    const { client, phaseAfter } = await orphan();
    await phaseAfter("39s");
    await addNode(client, "n");
    expect(await phaseAfter("1h")).toBe("Running");
    await client.delete(Node, { name: "n" });
    expect([await phaseAfter("39s"), await phaseAfter("1s")]).toEqual(["Running", "Failed"]);
  });

  test("so does a node that only the server knows of yet", async () => {
    const { cluster, client, phaseAfter } = await orphan();
    await phaseAfter("1s");
    cluster.inject("stale-watch", { kind: Node, delay: "4m" });
    await addNode(client, "n");
    expect(await phaseAfter("10m")).toBe("Running");
  });

  test("so does a node that comes back while the write waits for its turn", async () => {
    const { cluster, client, phaseAfter } = await orphan();
    cluster.inject("429", { verbs: ["patch"], times: 8 });
    await phaseAfter("42s");
    await addNode(client, "n");
    expect(await phaseAfter("1h")).toBe("Running");
  });

  test("nothing goes until a live read says that the node is gone", async () => {
    const { cluster, phaseAfter } = await orphan();
    const outage = cluster.inject("500", { kind: Node, verbs: ["get"] });
    expect(await phaseAfter("5m")).toBe("Running");
    outage.remove();
    expect(await phaseAfter("10m")).toBe("Failed");
  });

  test("a pod is not deleted while it cannot be failed", async () => {
    const { cluster, client, manager, phaseAfter } = await orphan();
    cluster.inject("500", { verbs: ["patch"] });
    await phaseAfter("1m");
    expect((await client.get(Pod, { name: "a" })).metadata.deletionTimestamp).toBeUndefined();
    expect(
      await metric(manager, "pod_gc_collector_force_delete_pod_errors_total", { reason: "orphaned" }),
    ).toBeGreaterThan(0);
  });

  test("a later pod on the same name gets a wait of its own", async () => {
    const { client, start, left } = await setUp();
    await addPod(client, "first", { node: "n" });
    await start();
    expect(await left("1h")).toEqual([]);
    await addPod(client, "second", { node: "n" });
    expect([await left("39s"), await left("1s")]).toEqual([["second"], []]);
  });

  test("failing an orphan does not push a finished pod over the threshold", async () => {
    const { cluster, finished, left } = await orphan({ terminatedPodGCThreshold: 1 });
    await finished("stays", 1);
    cluster.inject("latency", { verbs: ["delete"] });
    expect(await left("1m")).toEqual(["a", "stays"]);
  });

  test("it can be switched off", async () => {
    expect(await (await orphan({ sweeps: ["terminated", "out-of-service"] })).phaseAfter("1h")).toBe("Running");
  });
});

test("a terminating pod goes once its out-of-service node is not ready, with no new condition", async () => {
  const { client, start, left } = await setUp();
  await addNode(client, "n", { taints: [{ key: "node.kubernetes.io/out-of-service", effect: "NoExecute" }] });
  await addPod(client, "not-terminating", { node: "n", phase: "Running" });
  const pod = await addPod(client, "a", {
    node: "n",
    phase: "Running",
    metadata: { finalizers: ["example.com/look"] },
  });
  await client.delete(Pod, pod);
  await start();
  await left("1h");
  expect((await client.get(Pod, pod)).status.phase).toBe("Running");
  await client.patch(
    Node,
    { name: "n" },
    { merge: { status: { conditions: [{ type: "Ready", status: "Unknown" }] } } },
    { subresource: "status" },
  );
  await left();
  const { metadata, status } = await client.get(Pod, pod);
  expect([metadata.deletionGracePeriodSeconds, status.phase, status.conditions]).toEqual([0, "Failed", undefined]);
  expect((await client.get(Pod, { name: "not-terminating" })).status.phase).toBe("Running");
});

test("a terminating pod with no node is failed, and its Job's finalizer is left alone", async () => {
  const { client, start, left } = await setUp();
  const pod = await addPod(client, "a", { metadata: { finalizers: [JOB_FINALIZER] } });
  await start();
  await client.delete(Pod, pod);
  await left();
  expect(await client.get(Pod, pod)).toMatchObject({
    metadata: { finalizers: [JOB_FINALIZER] },
    status: { phase: "Failed" },
  });
});

describe("retention", () => {
  const rules = (...rules) => ({ retention: { rules } });
  const web = { metadata: ownedBy("ReplicaSet", "web") };

  test("a pod goes at its age, by the first rule that matches it", async () => {
    const { finished, start, left } = await setUp();
    await finished("done", 0);
    await finished("evicted", 0, { phase: "Failed", reason: "Evicted" });
    await finished("oom", 0, { phase: "Failed", exitReason: "OOMKilled" });
    await finished("pinned", 0, { metadata: { labels: { keep: "yes" } } });
    await finished("other/elsewhere", 0);
    await start(
      rules(
        { selector: "keep=yes", keep: true },
        { reasons: ["evicted"], maxAge: "15m" },
        { reasons: "OOMKilled", maxAge: "30d" },
        { excludeNamespaces: ["other"], maxAge: "1h" },
      ),
    );
    expect(await left("14m59s")).toHaveLength(5);
    expect(await left("1s")).toEqual(["done", "elsewhere", "oom", "pinned"]);
    expect(await left("2h")).toEqual(["elsewhere", "oom", "pinned"]);
  });

  test("an age of 0 keeps none, after the minimum that every pod gets", async () => {
    const { client, finished, start, left } = await setUp();
    await finished("a", 0);
    await addPod(client, "running", { phase: "Running" });
    await start(rules({ maxAge: 0 }));
    expect([await left("59s"), await left("1s")]).toEqual([["a", "running"], ["running"]]);
  });

  test("an owner's newest failure stays until a newer one comes", async () => {
    const { finished, start, left } = await setUp();
    for (const [name, minutes] of [
      ["older", 90],
      ["newest", 80],
    ])
      await finished(name, minutes, { phase: "Failed", ...web });
    await start(rules({ maxAge: "1h" }));
    expect(await left("2h")).toEqual(["newest"]);
    await finished("newer", 0, { phase: "Failed", ...web });
    expect(await left()).toEqual(["newer"]);
  });

  test("a spared failure past its age takes no place under a cap", async () => {
    const { finished, start, left } = await setUp();
    await finished("failure", 0, { phase: "Failed", ...web });
    await start(rules({ maxAge: "1h", maxPerNamespace: 1 }));
    await left("2h");
    await finished("success", 0);
    expect(await left("5m")).toEqual(["failure", "success"]);
  });

  test("a failed pod is not taken for completed because one container did", async () => {
    const { finished, start, left } = await setUp();
    for (const phase of ["Failed", "Succeeded"]) {
      await finished(phase.toLowerCase(), 90, { phase, exitReason: "Completed" });
    }
    await start(rules({ reasons: "Completed", maxAge: "1h" }));
    expect(await left("1h")).toEqual(["failed"]);
  });

  test("a keep rule that comes too late to shield anything is refused", async () => {
    await expect((await setUp()).start(rules({ maxAge: "1h" }, { selector: "keep", keep: true }))).rejects.toThrow(
      /move it up/,
    );
  });

  test("a Job's pods are left alone unless asked for, and always until the Job has counted them", async () => {
    const { client, finished, start, left } = await setUp();
    await finished("job", 90, { metadata: ownedBy("Job", "j") });
    await finished("other/counted", 90, { metadata: ownedBy("Job", "j") });
    const uncounted = await finished("other/uncounted", 90, {
      metadata: { ...ownedBy("Job", "j"), finalizers: [JOB_FINALIZER] },
    });
    await start(rules({ namespaces: "other", includeJobPods: true, maxAge: "1h" }, { maxAge: "1h" }));
    expect(await left("1h")).toEqual(["job", "uncounted"]);
    expect((await client.get(Pod, uncounted)).metadata.deletionTimestamp).toBeUndefined();
    await client.patch(Pod, uncounted, { merge: { metadata: { finalizers: null } } });
    expect(await left()).toEqual(["job"]);
  });

  test("a namespace's cap counts only what the owners' cap keeps, and takes successes first", async () => {
    const { finished, start, left } = await setUp();
    await finished("failure", 99, { phase: "Failed" });
    await finished("oldest", 98);
    await finished("old", 97);
    await finished("other/apart", 96);
    for (let pod = 1; pod <= 9; pod++) await finished(`web-${pod}`, 20 - pod, web);
    await start(rules({ keepPerOwner: 2, maxPerNamespace: 4 }));
    expect(await left("1m")).toEqual(["apart", "failure", "old", "web-8", "web-9"]);
  });

  test("a label added while the delete is on its way saves the pod", async () => {
    const { cluster, client, finished, start, left } = await setUp();
    const pod = await finished("a", 0);
    await cluster.advance("90m");
    cluster.inject("latency", { verbs: ["delete"] });
    await start(rules({ selector: "!keep", maxAge: "1h" }));
    await client.patch(Pod, pod, { merge: { metadata: { labels: { keep: "" } } } });
    expect(await left("1m")).toEqual(["a"]);
  });

  test.for([
    [{ phases: "Failed" }, /either keep: true, or any of/],
    [{ selector: "", maxAge: 0 }, /at least one term/],
    [{ selector: { matchLabels: {} }, maxAge: 0 }, /at least one term/],
    [{ namespaces: [], maxAge: 0 }, /a list of 1 to/],
    [{ phases: "Running", maxAge: 0 }, /one of Succeeded, Failed/],
  ])("the rule %j is refused", async ([rule, cause]) =>
    expect((await setUp()).start(rules(rule))).rejects.toThrow(cause),
  );
});

describe("a node's wrong clock", () => {
  const DAY = 24 * 60 * MINUTE;
  const retention = { minAge: "10m", rules: [{ maxAge: "1d" }] };
  const finish = (client, pod, finishedAt) => {
    const containerStatuses = [{ name: "main", state: { terminated: { finishedAt: formatTime(finishedAt) } } }];
    const status = { phase: "Succeeded", containerStatuses };
    return client.patch(Pod, pod, { merge: { status } }, { subresource: "status" });
  };

  test.for([
    ["two days behind", -2 * DAY],
    ["years behind", -20_000 * DAY],
    ["years ahead", 20_000 * DAY],
  ])("that is %s leaves a long job its exact maxAge, across a restart", async ([, error]) => {
    const { cluster, client, start, left } = await setUp();
    const pod = await addPod(client, "long", { phase: "Running" });
    await cluster.advance("7d");
    await finish(client, pod, cluster.clock.now() + error);
    const first = await start({ retention });
    await left("12h");
    await first.stop();
    await start({ retention });
    expect([await left("11h59m59s"), await left("1s")]).toEqual([["long"], []]);
  });

  test.for([
    ["while we watch", "behind", -2 * DAY],
    ["while we watch", "ahead", 9 * DAY],
    ["before we start", "behind", -2 * DAY],
    ["before we start", "ahead", 9 * DAY],
  ])("costs nothing to a pod with no managedFields that ends %s, on a node that is %s", async ([when, , error]) => {
    const { cluster, client, start, left } = await setUp();
    const pod = await addPod(client, "a", { phase: "Running" });
    await client.patch(Pod, pod, { merge: { metadata: { managedFields: [{}] } } });
    if (when === "while we watch") await start({ retention }).then(() => left("7d"));
    await finish(client, pod, cluster.clock.now() + error);
    if (when === "before we start") await start({ retention });
    expect((await client.get(Pod.select({ metadata: true }), pod)).metadata.managedFields).toBeUndefined();
    expect([await left("23h59m59s"), await left("1s")]).toEqual([["a"], []]);
  });

  test("does not make an owner's newest pod count as its oldest", async () => {
    const { finished, start, left } = await setUp();
    const web = { metadata: ownedBy("ReplicaSet", "web") };
    await start({ retention: { rules: [{ keepPerOwner: 1 }] } });
    await finished("older", 0, web);
    await left("1h");
    await finished("newer", 3000, web);
    expect(await left("1h")).toEqual(["newer"]);
  });

  test("does not hold a place under the threshold for ever", async () => {
    const { finished, start, left } = await setUp();
    await finished("future", -1_000_000);
    await start({ terminatedPodGCThreshold: 1 });
    await left("1m");
    await finished("present", 0);
    expect(await left()).toEqual(["present"]);
  });
});

describe("a pod under keep: true", () => {
  const KEEP = { selector: "keep", keep: true };
  const kept = { labels: { keep: "" } };

  test("neither goes by the threshold nor counts towards it, until its label is removed", async () => {
    const { client, finished, start, left } = await setUp();
    const pod = await finished("kept", 9, { metadata: kept });
    await finished("other", 1);
    await start({ terminatedPodGCThreshold: 1, retention: { rules: [KEEP] } });
    expect(await left("1h")).toEqual(["kept", "other"]);
    await client.patch(Pod, pod, { merge: { metadata: { labels: null } } });
    expect(await left()).toEqual(["other"]);
  });

  test("is failed when its node is gone, and stays", async () => {
    const { client, start, left, decisions } = await setUp();
    await addPod(client, "a", { node: "gone", phase: "Running", metadata: kept });
    await start({ retention: { rules: [{ ...KEEP, phases: "Failed" }] } });
    expect([await left("1h"), decisions]).toMatchObject([["a"], [{ action: "fail", reason: "orphaned" }]]);
    expect((await client.get(Pod, { name: "a" })).status.phase).toBe("Failed");
  });

  test("is helped to go once someone else has deleted it", async () => {
    const { client, start, left } = await setUp();
    await client.delete(Pod, await addPod(client, "a", { node: "gone", phase: "Running", metadata: kept }));
    await start({ retention: { rules: [KEEP] } });
    expect(await left("1m")).toEqual([]);
  });

  test("outlasts any sweep, threshold and later rule", async () => {
    const pod = fc.record({
      isKept: fc.boolean(),
      phase: fc.constantFrom("Running", "Succeeded", "Failed"),
      reason: fc.constantFrom(undefined, "Evicted"),
      node: fc.constantFrom(undefined, "up", "gone"),
      owner: fc.constantFrom(undefined, "Job", "ReplicaSet"),
    });
    const limit = fc.constantFrom({ maxAge: 0, includeJobPods: true }, { keepPerOwner: 0 }, { maxPerNamespace: 1 });
    const property = async (before, after, limits, terminatedPodGCThreshold) => {
      const { cluster, client, start, left } = await setUp();
      const mustStay = [];
      const add = async (prefix, pods) => {
        for (const [at, { isKept, owner, ...more }] of pods.entries()) {
          const metadata = { ...(isKept && kept), ...(owner && ownedBy(owner, "o")) };
          await addPod(client, `${prefix}-${at}`, { ...more, metadata });
          if (isKept) mustStay.push(`${prefix}-${at}`);
        }
      };
      await addNode(client, "up");
      await add("before", before);
      await start({ terminatedPodGCThreshold, retention: { rules: [KEEP, ...limits] } });
      await add("after", after);
      await left("5m");
      const { items } = await client.list(Pod);
      const [keptPods, others] = [true, false].map((is) => items.filter((it) => !!it.metadata.labels === is));
      expect(keptPods.map(({ metadata }) => metadata.name).sort()).toEqual(mustStay.sort());
      expect(others.filter(({ spec }) => spec.nodeName === "gone")).toEqual([]);
      expect(others.filter(({ status }) => isFinished(status)).length).toBeLessThanOrEqual(terminatedPodGCThreshold);
      await cluster.stop();
    };
    const pods = fc.array(pod, { maxLength: 8 });
    const limits = fc.array(limit, { maxLength: 2 });
    await fc.assert(fc.asyncProperty(pods, pods, limits, fc.integer({ min: 1, max: 3 }), property), { numRuns: 40 });
  });
});

describe("a namespace whose deletes hang", () => {
  /** Each delete in `default` takes 10 s while `isSlow`, as with a webhook that does not answer. */
  async function slowDefault() {
    const fixture = await setUp();
    const { transport, clock } = fixture.client.connection;
    const send = transport.send.bind(transport);
    const webhook = { isSlow: true };
    transport.send = async (request) => {
      const isHeld = webhook.isSlow && request.method === "DELETE" && request.path.includes("/default/");
      if (isHeld) await new Promise((resolve) => clock.after(10_000, resolve));
      return send(request);
    };
    for (let pod = 0; pod < 300; pod++) await fixture.finished(`slow-${pod}`, 0);
    await fixture.start({ retention: { minAge: 0, rules: [{ maxAge: 0 }] } });
    const count = async (namespace) => (await fixture.client.list(Pod.where({ namespace }))).items.length;
    return { ...fixture, webhook, count };
  }

  test("holds up another for only one of its answers", { tags: "long" }, async () => {
    const { cluster, finished, count } = await slowDefault();
    for (let pod = 0; pod < 50; pod++) await finished(`other/quick-${pod}`, 0);
    await cluster.advance("11s");
    expect([await count("other"), (await count("default")) > 250]).toEqual([0, true]);
  });

  test("is not held to one delete at a time while no other has pods to delete", async () => {
    const { cluster, count } = await slowDefault();
    await cluster.advance("10m");
    expect(await count("default")).toBe(0);
  });

  test("has the pod of a lost node deleted before its backlog", { tags: "long" }, async () => {
    const { cluster, client, finished } = await slowDefault();
    await addPod(client, "db-0", { node: "gone", phase: "Running" });
    for (let pod = 0; pod < 8; pod++) await finished(`other/quick-${pod}`, 0).then(() => cluster.advance("10s"));
    expect(await client.find(Pod, { name: "db-0" })).toBeUndefined();
  });

  test("is cleared at full speed once it answers again, though the pods next in line have gone", async () => {
    const { cluster, client, finished, webhook, count } = await slowDefault();
    await finished("other/quick", 0);
    await cluster.advance("35s");
    webhook.isSlow = false;
    for (let pod = 0; pod < 200; pod++) await client.delete(Pod, { name: `slow-${pod}` });
    await cluster.advance("10s");
    expect(await count("default")).toBe(0);
  });
});

test("a pod that ends again after a restore of etcd is aged from its second end", async () => {
  const { cluster, client, start, left } = await setUp();
  await addPod(client, "p", { phase: "Running" });
  await start({ sweeps: [], retention: { rules: [{ maxAge: "1h" }] } });
  const end = () => {
    const state = { terminated: { exitCode: 0, finishedAt: formatTime(cluster.clock.now()) } };
    const status = { phase: "Succeeded", containerStatuses: [{ name: "main", image: "a", state }] };
    return client.patch(Pod, { name: "p" }, { merge: { status } }, { subresource: "status" });
  };
  const backup = await cluster.backUp();
  await end().then(() => left("50m"));
  await backup.restore();
  await left("1m").then(end);
  expect([await left("59m"), await left("2m")]).toEqual([["p"], []]);
});

test("pods with any number of finalizers make a metric of bounded size", async () => {
  const { client, finished, start, left } = await setUp();
  for (let pod = 0; pod < 30; pod++) {
    const finalizers = Array.from({ length: 50 }, (_, at) => `example.com/${pod}-${at}`);
    await client.delete(Pod, await finished(`held-${pod}`, 0, { metadata: { finalizers } }));
  }
  const manager = await start();
  await left("6m");
  const { values } = await manager.metrics.registry.getSingleMetric("trimtab_pod_gc_held_pods").get();
  expect([values.length, values.at(-1)]).toMatchObject([101, { labels: { finalizer: "(others)" }, value: 50 }]);
});

test("a dry run says once what would go and why, and writes nothing", async () => {
  const { client, finished, start, left, decisions } = await setUp();
  await finished("a", 2);
  await finished("b", 1);
  await addPod(client, "orphan", { node: "gone" });
  const { resourceVersion } = await client.list(Pod);
  await start({ terminatedPodGCThreshold: 1 }, { dryRun: true, leaderElection: true });
  await left("11h");
  expect((await client.list(Pod)).resourceVersion).toBe(resourceVersion);
  expect(decisions.map(({ name, reason, message }) => `${name} ${reason}: ${message}`)).toEqual([
    "a terminated: 2 finished pods are more than the 1 of terminatedPodGCThreshold, and it is among the first to have finished",
    "orphan orphaned: its node, gone, no longer exists",
  ]);
});

test("a deletion that the server began and never finished is finished after 5 s", () => {
  const pod = { metadata: { deletionTimestamp: at(1), deletionGracePeriodSeconds: 0 }, status: { phase: "Succeeded" } };
  expect(sweep(pod, undefined, [])).toMatchObject({ reason: "interrupted", notBefore: 6000 });
});

test.for([
  ["the last container's exit", { containerStatuses: [5, 7].map(exitAt), conditions: [transitionAt(9)] }, 7],
  [
    "a condition, when containers left no record",
    { initContainerStatuses: [exitAt(2)], containerStatuses: [exitAt(0)], conditions: [transitionAt(9)] },
    9,
  ],
  ["its start", { startTime: at(3) }, 3],
  ["its creation", {}, 1],
])("a pod's finish time can be %s", ([, status, seconds]) => {
  expect(reportedFinish({ metadata: { creationTimestamp: at(1) }, status })).toBe(seconds * 1000);
});

function at(seconds) {
  return new Date(seconds * 1000).toISOString();
}
function exitAt(seconds) {
  return { state: { terminated: { finishedAt: at(seconds) } } };
}
function transitionAt(seconds) {
  return { lastTransitionTime: at(seconds) };
}

test("a cap always marks exactly the lowest items over its limit as excess, and reports each", () => {
  fc.assert(
    fc.property(fc.nat(4), fc.array(fc.tuple(fc.boolean(), fc.nat(9)), { maxLength: 60 }), (limit, steps) => {
      const [present, told] = [new Set(), new Map()];
      const cap = new Cap(
        limit,
        (a, b) => a - b,
        (item, isExcess) => told.set(item, isExcess),
      );
      for (const [isAdd, item] of steps) {
        cap[isAdd ? "add" : "remove"]("group", item);
        present[isAdd ? "add" : "delete"](item);
        const sorted = [...present].sort();
        const expected = sorted.map((_, rank) => rank < sorted.length - limit);
        expect([sorted.map((it) => cap.isExcess("group", it)), sorted.map((it) => told.get(it))]).toEqual([
          expected,
          expected,
        ]);
      }
    }),
  );
});

test.for(Array.from({ length: 25 }, (_, seed) => seed))(
  "under faults and crashes, no pod is wrongly deleted and none is missed: seed %i",
  { tags: "long" },
  async (seed) => {
    const { cluster, client, finished, start, left } = await setUp({ seed });
    await addNode(client, "n");
    await start({ terminatedPodGCThreshold: 5 }, { leaderElection: true });
    await start({ terminatedPodGCThreshold: 5 }, { leaderElection: true });
    const names = ["latency", "429", "500", "lost-reply", "dropped-watch", "expired-watch", "stale-watch"];
    const faults = [
      ...names.map((name) => cluster.inject(name, { chance: 0.08 })),
      cluster.inject("conflict", { kind: Pod, chance: 0.08 }),
      cluster.inject("crash", { kind: Pod, chance: 0.05 }),
    ];
    const kept = [];
    for (let round = 10; round < 40; round++) {
      await finished(`done-${round}`, 0, { node: "n" });
      await addPod(client, `orphan-${round}`, { node: `gone-${round % 3}`, phase: "Running" });
      kept.push((await addPod(client, `running-${round}`, { node: "n", phase: "Running" })).metadata.name);
      await cluster.advance("7s");
    }
    await cluster.advance("2m");
    for (const fault of faults) fault.remove();
    expect(await left("20m")).toEqual([...[35, 36, 37, 38, 39].map((round) => `done-${round}`), ...kept]);
    expect(faults.reduce((sum, { hits }) => sum + hits, 0)).toBeGreaterThan(20);
  },
);
