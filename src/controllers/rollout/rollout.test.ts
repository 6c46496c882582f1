import fc from "fast-check";
import {
  describeAction,
  Node,
  Pod,
  PodDisruptionBudget,
  parseSettings,
  StatefulSet,
  TooManyRequestsError,
} from "trimtab";
import { StatefulRollout } from "trimtab/controllers";
import { describe, expect, test } from "vitest";
import { conditionOf, crashAtEveryWrite, warningsOf, writesOf } from "../../../test/support/helpers.ts";
import { addPod, namesOf } from "../../../test/support/objects.ts";
import { TEST_DRAIN as drain, handlesOn, onDelete, setUpRollout as setUp } from "../../../test/support/rollouts.ts";
import { rolloutSettings } from "./settings.ts";

const ALONE = { containers: [{ name: "main", image: "i", ports: [{ containerPort: 80, hostPort: 80 }] }] };
const SLOW = { "trimtab.dev/start-delay": "20s" };
const NO_NEW_PODS = { key: "example.com/full", effect: "NoSchedule" };
const pods = (...ordinals) => ordinals.map((it) => `es-${it}`);

describe("the order", () => {
  test.each([
    [5, [16, 8, 6, 2]],
    [6, [17, 9, 7, 3]],
  ])(
    "at %i replicas of 5 is draining, cordoned, off the priority nodes, old, with only the real reasons",
    async (replicas, scores) => {
      const fixture = await setUp(replicas, null, {
        nodes: 8,
        pod: ALONE,
        settings: { priorityNodeSelector: "lifecycle-status=ready" },
      });
      const { client, release, pass, nodeOf, label, cordon, annotate, add, edit, get, seen } = fixture;
      const stray = await nodeOf(1);
      await release(2).then(() => pass(0));
      for (const name of pods(2, 3, 4)) await client.delete(Pod, { name }).then(() => pass(0));
      for (const name of await namesOf(client, Node))
        if (name !== stray) await label(name, { "lifecycle-status": "ready" });
      await cordon(await nodeOf(2));
      await annotate(4, { "trimtab.dev/draining": "" });
      await add({ drain, replicas: 5, paused: true }).then(() => pass(0));
      expect((await get()).status.pending).toEqual([
        { pod: "es-4", score: scores[0], reasons: ["PodDraining"] },
        { pod: "es-2", score: scores[1], reasons: ["UnschedulableNode"] },
        { pod: "es-1", score: scores[2], reasons: ["NodeSelector", "PodOldRevision"] },
        { pod: "es-0", score: scores[3], reasons: ["PodOldRevision"] },
      ]);
      await client.patch(
        Node,
        { name: stray },
        { merge: { spec: { taints: [{ key: "full", effect: "NoSchedule" }] } } },
      );
      await edit({ paused: false }).then(() => pass());
      expect(seen.gone.slice(3)).toEqual(pods(4, 2, 1, 0, 5).slice(0, replicas - 1));
    },
  );

  test("breaks a tie by the lowest ordinal as a number, one pod at a time, and then writes nothing", async () => {
    const { cluster, release, pass, seen, isUpToDate, operator } = await setUp(
      10,
      {},
      { nodes: 3, set: { ordinals: { start: 2 } } },
    );
    await release(2, SLOW).then(() => pass("5m"));
    expect([seen.gone, seen.mostDown, seen.undrained, await isUpToDate()]).toEqual([
      pods(2, 3, 4, 5, 6, 7, 8, 9, 10, 11),
      1,
      [],
      true,
    ]);
    const writes = writesOf(cluster, "rollout");
    operator.crash({ restartAfter: "1s" });
    await pass("10m");
    expect(writes).toEqual([]);
  });

  test("counts an autoscaler's taint as a cordon, and acts on either at once", async () => {
    const { client, nodeOf, cordon, pass, hook } = await setUp(3, { maxUnavailable: 2 }, { takes: 1000 });
    await cordon(await nodeOf(2)).then(() => pass(0));
    await client.patch(
      Node,
      { name: await nodeOf(0) },
      { merge: { spec: { taints: [{ key: "karpenter.sh/disrupted", effect: "NoSchedule" }] } } },
    );
    await pass(0);
    expect(hook.calls).toEqual(["start es-2", "start es-0"]);
  });
});

test("a selector's key alone means the empty value", () => {
  expect(parseSettings(rolloutSettings, { priorityNodeSelector: "a=1, b ,c=" }, "").priorityNodeSelector).toEqual({
    a: "1",
    b: "",
    c: "",
  });
});

describe("size", () => {
  test("a spare pod is added once, stays for the whole rollout, and is drained last", async () => {
    const { cluster, release, pass, seen, hook } = await setUp(3, { replicas: 3, sparePod: true }, { takes: 5000 });
    const writes = writesOf(cluster, "rollout");
    await release(2, SLOW).then(() => pass("19s"));
    expect(hook.calls).toEqual([]);
    await pass("5m");
    expect(hook.calls).toEqual(pods(0, 1, 2, 3).flatMap((it) => [`start ${it}`, `cleanUp ${it}`]));
    expect([seen.sizes, seen.undrained, writes.filter((it) => it.startsWith("DELETE")).length]).toEqual([
      [4, 3],
      [],
      3,
    ]);
  });

  test("it grows in one step, and shrinks by one drained pod at a time, down to none", async () => {
    const { cluster, edit, pass, seen } = await setUp(2, { replicas: 5 }, { takes: 5000 });
    const writes = writesOf(cluster, "rollout");
    await edit({ replicas: 3 }).then(() => pass());
    expect([seen.sizes, seen.gone]).toEqual([[5, 4, 3], pods(4, 3)]);
    await edit({ replicas: 0 }).then(() => pass());
    expect([seen.sizes.slice(3), seen.undrained, writes.filter((it) => it.startsWith("DELETE"))]).toEqual([
      [2, 1, 0],
      [],
      [],
    ]);
  });

  test("a scale-down that is called off undoes its drain, and leaves the size alone", async () => {
    const { edit, pass, seen, hook } = await setUp(3, { replicas: 2 }, { takes: 60_000 });
    await edit({ replicas: 3 }).then(() => pass());
    expect([hook.calls, seen.sizes, seen.gone]).toEqual([["start es-2", "undo es-2"], [], []]);
  });

  test("with a lower pod down, the top one waits, and is then the one that is drained", async () => {
    const { edit, pass, hook, annotate, seen } = await setUp(3, { replicas: 3 });
    await annotate(0, { "trimtab.dev/fail": "ready" }).then(() => pass(0));
    await edit({ replicas: 2 }).then(() => pass());
    expect(hook.calls).toEqual([]);
    await annotate(0, { "trimtab.dev/fail": null }).then(() => pass());
    expect([seen.gone, seen.undrained]).toEqual([pods(2), []]);
  });

  test("pods that cannot be scheduled go at once, and one that is only starting is waited for and drained", async () => {
    const { client, edit, pass, seen, release } = await setUp(
      2,
      { replicas: 9, paused: true },
      { nodes: 3, pod: ALONE },
    );
    await release(2, SLOW);
    await client.patch(StatefulSet, { name: "es" }, { merge: { spec: { replicas: 9 } } }).then(() => pass(0));
    await client.patch(
      StatefulSet,
      { name: "es" },
      { merge: { spec: { template: { metadata: { annotations: null } } } } },
    );
    await edit({ replicas: 2, paused: false }).then(() => pass("10s"));
    expect(seen.gone).not.toContain("es-2");
    await pass();
    expect([seen.sizes, seen.undrained.sort()]).toEqual([[9, 3, 2], pods(3, 4, 5, 6, 7, 8)]);
  });
});

describe("an unfinished drain", () => {
  test("keeps its pod past the timeout, with a condition and a Warning, and does not hold up growth", async () => {
    const { client, release, pass, seen, state, edit, hook } = await setUp(2, { replicas: 2 }, { takes: Infinity });
    await release(2).then(() => pass("59m"));
    expect(await state()).toMatchObject({ reason: "Draining", message: "pod es-0 is draining: data is left" });
    await edit({ replicas: 3 }).then(() => pass());
    expect([(await state()).reason, await warningsOf(client, "es"), seen.gone, seen.sizes]).toEqual([
      "DrainTimedOut",
      [expect.stringMatching(/^DrainTimedOut: pod es-0/)],
      [],
      [3],
    ]);
    hook.takes = 0;
    await pass();
    expect([seen.gone, (await state()).status]).toEqual([pods(0, 1), "True"]);
  });

  test.each([
    ["throws", () => Promise.reject(new Error("no route")), "no route"],
    ["answers something else than true", () => "yes", "draining"],
    ["hangs", () => new Promise(() => {}), "did not return in 2m"],
  ])("keeps its pod when the hook %s", { tags: "long" }, async (_what, check, words) => {
    const { release, pass, seen, hook, state } = await setUp(1);
    hook.check = check;
    await release(2).then(() => pass("2m5s"));
    expect([seen.gone, (await state()).message]).toEqual([[], expect.stringContaining(words)]);
  });

  test.each([
    ["a pause", ({ edit }) => edit({ paused: true })],
    ["a mistake in the spec", ({ edit }) => edit({ maxUnavailable: "0%" })],
    ["the rollout's deletion", ({ client }) => client.delete(StatefulRollout, { name: "es" })],
    ["another StatefulSet's name", ({ edit }) => edit({ statefulSet: "other" })],
    [
      "a change of strategy",
      ({ client }) =>
        client.patch(StatefulSet, { name: "es" }, { merge: { spec: { updateStrategy: { type: "RollingUpdate" } } } }),
    ],
    [
      "an uncordon and the removal of its mark",
      async ({ cordon, annotate }) => cordon("node-1", false).then(() => annotate(0, { "trimtab.dev/draining": null })),
    ],
  ])("is undone after %s, even if that fails at first", async (_what, drop) => {
    const fixture = await setUp(2, {}, { takes: Infinity });
    const { client, cordon, pass, hook, seen } = fixture;
    const { undo } = hook;
    await cordon("node-1").then(() => pass(0));
    hook.undo = () => Promise.reject(new Error("not now"));
    await drop(fixture).then(() => pass("15s"));
    expect(await namesOf(client, PodDisruptionBudget)).toEqual(["es-rollout"]);
    hook.undo = undo;
    await pass();
    expect([hook.calls, seen.gone, (await client.get(Pod, { name: "es-0" })).metadata.annotations ?? {}]).toEqual([
      ["start es-0", "undo es-0"],
      [],
      {},
    ]);
  });

  test("is cleaned up if someone else deletes its pod, and does not keep the rollout if the StatefulSet goes", async () => {
    const { client, release, pass, hook } = await setUp(2, {}, { takes: Infinity });
    await release(2).then(() => pass(0));
    await client.delete(Pod, { name: "es-0" }).then(() => pass(0));
    expect(hook.calls).toEqual(["start es-0", "cleanUp es-0", "start es-1"]);
    await client.delete(StatefulSet, { name: "es" });
    await client.delete(StatefulRollout, { name: "es" }).then(() => pass());
    expect(await namesOf(client, StatefulRollout)).toEqual([]);
  });
});

test("a drained pod is not deleted while another has failed, nor on a stale cache", async () => {
  const { cluster, pass, annotate, seen, state } = await setUp(3, {}, { takes: 30_000 });
  await annotate(0, { "trimtab.dev/draining": "" }).then(() => pass("25s"));
  const stale = cluster.inject("stale-watch", { kind: Pod, delay: "1m" });
  await annotate(2, { "trimtab.dev/fail": "ready" }).then(() => pass(0));
  stale.remove();
  await pass("3m");
  expect([seen.gone, (await state()).message]).toEqual([[], "pod es-0 is drained: waiting for es-2"]);
});

test.each([["crash"], ["start"]])("a corrected template replaces a pod stuck by %s, without waiting", async (fail) => {
  const { release, pass, seen, isUpToDate, state } = await setUp(3);
  await release(2, { "trimtab.dev/fail": fail }).then(() => pass());
  expect([seen.gone, (await state()).message]).toEqual([pods(0), "waiting for es-0"]);
  await release(3).then(() => pass());
  expect([seen.gone, seen.undrained, await isUpToDate()]).toEqual([pods(0, 0, 1, 2), pods(0), true]);
});

test("a bad template costs only the spare pod, which goes when the template is taken back", async () => {
  const { client, release, pass, seen, isUpToDate } = await setUp(2, { replicas: 2, sparePod: true });
  await release(2, { "trimtab.dev/fail": "crash" }).then(() => pass());
  await client.patch(
    StatefulSet,
    { name: "es" },
    { merge: { spec: { template: { metadata: { annotations: null } } } } },
  );
  await pass("1s");
  expect([seen.gone, seen.sizes, await isUpToDate()]).toEqual([pods(2), [3, 2], true]);
});

describe("pods that run and are not ready", () => {
  const UNREADY = { "trimtab.dev/fail": "ready" };

  test.each([
    ["the spare pod", { replicas: 3, sparePod: true }, {}, ({ release }) => release(2, UNREADY), [3, 0, 1, 2, 3]],
    [
      "one below the spare's place, in order",
      { replicas: 3, sparePod: true },
      { podManagementPolicy: "OrderedReady" },
      ({ annotate }) => annotate(1, UNREADY),
      [1, 0, 2, 3],
    ],
    ["two at once", {}, {}, ({ annotate }) => Promise.all([annotate(1, UNREADY), annotate(2, UNREADY)]), [1, 2, 0]],
  ])("do not block a corrected template: %s", async (_what, spec, set, spoil, order) => {
    const fixture = await setUp(3, spec, { set });
    await spoil(fixture).then(() => fixture.pass());
    await fixture.release(3, SLOW).then(() => fixture.pass("5m"));
    expect([fixture.seen, await fixture.isUpToDate()]).toMatchObject([
      { gone: pods(...order), undrained: [], mostDown: 1 },
      true,
    ]);
  });

  test("go before a drained pod that has to wait for them, and take its lock", async () => {
    const { release, annotate, pass, seen, hook } = await setUp(3, {}, { takes: 30_000 });
    const { start } = hook;
    hook.start = async (drain) => (await drain.lock("cluster")) ?? start(drain);
    await release(2).then(() => pass("5s"));
    await annotate(2, UNREADY).then(() => pass("5m"));
    expect([seen, hook.open()]).toMatchObject([{ gone: pods(2, 0, 1), undrained: [] }, 0]);
  });

  test("are replaced one at a time across a group", async () => {
    const { cluster, client, release, annotate, pass, seen } = await setUp(1, { group: "g" });
    const other = handlesOn(cluster, "fs");
    await client.create(StatefulSet, onDelete("fs", 1));
    await other.add({ drain, group: "g" }).then(() => pass(0));
    await Promise.all([annotate(0, UNREADY), other.annotate(0, UNREADY)]).then(() => pass(0));
    await Promise.all([release(2, SLOW), other.release(2, SLOW)]).then(() => pass());
    expect([seen.gone.length, seen.mostDown]).toEqual([2, 1]);
  });

  test("stall the rollout, and say so, if nothing would mend them", async () => {
    const { release, pass, state } = await setUp(2, { drain: { ...drain, timeout: "10m" } });
    await release(2, UNREADY).then(() => pass("11m"));
    expect(await state()).toMatchObject({
      reason: "PodNotReady",
      message: expect.stringContaining("pod es-0 has not been ready for 10m"),
    });
  });
});

describe("a move that cannot help", () => {
  const settings = { priorityNodeSelector: "new=true" };

  test("is held while no priority node is schedulable, and made only once if the pod comes back", async () => {
    const { label, pass, seen, state } = await setUp(
      1,
      {},
      { nodes: 2, settings, pod: { nodeSelector: { "kubernetes.io/hostname": "node-1" } } },
    );
    await pass();
    expect([seen.gone, (await state()).reason]).toEqual([[], "NoPriorityNode"]);
    await label("node-2", { new: "true" }).then(() => pass("10m"));
    expect([seen.gone, (await state()).reason]).toEqual([pods(0), "PodCameBack"]);
  });

  test("is made only once for a pod that is tied to its cordoned node", async () => {
    const { cordon, pass, seen, state } = await setUp(1, {}, { pod: { nodeName: "node-1" } });
    await cordon("node-1").then(() => pass("10m"));
    expect([seen.gone, (await state()).reason]).toEqual([pods(0), "PodCameBack"]);
  });

  test("is named as the cause when the pod has nowhere else to go, and is made again at the next cordon", async () => {
    const { cordon, pass, seen, state } = await setUp(1, {}, { settings });
    await cordon("node-1").then(() => pass());
    expect(await state()).toMatchObject({
      reason: "PodUnschedulable",
      message: expect.stringContaining("moved off node node-1"),
    });
    await cordon("node-1", false).then(() => pass());
    await cordon("node-1").then(() => pass());
    expect(seen.gone).toEqual(pods(0, 0));
  });

  test("is not made for a node that is missing", async () => {
    const { client, label, pass, seen, state } = await setUp(1, {}, { nodes: 2, settings });
    await client.delete(Node, { name: "node-1" }).then(() => label("node-2", { new: "true" }));
    await pass();
    expect([seen.gone, (await state()).reason]).toEqual([[], "NodeUnknown"]);
  });
});

test("maxUnavailable bounds the pods that are down, and minReadySeconds counts", async () => {
  const { release, pass, seen } = await setUp(6, { maxUnavailable: "50%" }, { set: { minReadySeconds: 30 } });
  await release(2, SLOW).then(() => pass("48s"));
  expect(seen.gone).toEqual(pods(0, 1, 2));
  await pass("3s");
  expect([seen.gone.length, seen.mostDown]).toEqual([6, 3]);
});

test("with oneZoneAtATime, only one zone's pods are drained together", async () => {
  const { release, pass, hook } = await setUp(6, { maxUnavailable: 6, oneZoneAtATime: true }, { takes: 1000 });
  await release(2, SLOW).then(() => pass(0));
  expect(hook.calls).toEqual(["start es-0", "start es-3"]);
  await pass("5m");
  expect(hook.drained.size).toBe(6);
});

test("the rollouts of a group take turns, each to its end, and all wait for a pod of any", async () => {
  const { cluster, client, release, pass, seen, annotate, edit } = await setUp(
    2,
    { group: "g", maxUnavailable: 2, paused: true },
    { takes: 1000 },
  );
  const others = ["fs", "gs"].map((name) => handlesOn(cluster, name));
  for (const name of ["fs", "gs"]) await client.create(StatefulSet, onDelete(name, 2));
  await annotate(0, { "trimtab.dev/fail": "ready" }).then(() => pass(0));
  for (const other of others) await other.add({ drain, group: "g" });
  for (const it of [...others, { release }]) await it.release(2, SLOW);
  await pass();
  expect([seen.gone, (await others[0].state()).message]).toEqual([[], "pod es-0, of the same group, is not ready"]);
  await edit({ paused: false }).then(() => pass("5m"));
  expect([seen.gone, seen.mostDown]).toEqual([["es-0", "es-1", "fs-0", "fs-1", "gs-0", "gs-1"], 2]);
});

test("its budget refuses evictions, is put back if changed, goes if turned off, and a second one is reported", async () => {
  const { client, pass, edit, state } = await setUp(2);
  await client
    .patch(PodDisruptionBudget, { name: "es-rollout" }, { merge: { spec: { maxUnavailable: 2 } } })
    .then(() => pass(0));
  await expect(client.evict(Pod, { name: "es-0" })).rejects.toThrow(TooManyRequestsError);
  await client
    .create(PodDisruptionBudget, { metadata: { name: "theirs" }, spec: { minAvailable: 1, selector: {} } })
    .then(() => pass(0));
  expect((await state()).reason).toBe("OtherBudget");
  await edit({ disruptionBudget: false }).then(() => pass(0));
  expect([await namesOf(client, PodDisruptionBudget), (await state()).status]).toEqual([["theirs"], "True"]);
});

test("a drained pod of a cordoned node can be evicted for 7 s, unless another fails, and its successor cannot", async () => {
  const { client, cordon, pass, annotate, seen } = await setUp(2, {}, { nodes: 3, takes: 10_000 });
  const isEvicted = () => client.evict(Pod, { name: "es-0" }).catch(() => false);
  await cordon("node-1").then(() => pass("9s"));
  expect(await isEvicted()).toBe(false);
  await pass("3s");
  await annotate(1, { "trimtab.dev/fail": "ready" }).then(() => pass(0));
  expect(await isEvicted()).toBe(false);
  await annotate(1, { "trimtab.dev/fail": null }).then(() => pass("6s"));
  expect([seen.gone.length, await isEvicted()]).toEqual([0, true]);
  await pass(0);
  expect([await isEvicted(), seen.gone, seen.undrained]).toEqual([false, pods(0), []]);
});

test("it touches no other StatefulSet, and no pod that only looks like one of its own", async () => {
  const { cluster, client, cordon, pass, seen } = await setUp(1, {}, { nodes: 2 });
  await client.create(StatefulSet, onDelete("other", 2));
  const owner = await client.get(StatefulSet, { name: "other" });
  const ownerReferences = [
    {
      apiVersion: "v1",
      kind: "Node",
      name: "node-1",
      uid: (await client.get(Node, { name: "node-1" })).metadata.uid,
      controller: true,
    },
  ];
  await addPod(client, "es-7", {
    node: "node-1",
    metadata: { ownerReferences, labels: { app: "es", "statefulset.kubernetes.io/pod-name": "es-7" } },
  });
  await handlesOn(cluster, owner.metadata.name).release(2);
  await cordon("node-1").then(() => pass());
  expect(seen.gone).toEqual(pods(0));
});

test.each(
  [
    [{ sparePod: true }, "spec.sparePod: it needs spec.replicas"],
    [{ replicas: 2 ** 31 - 1 }, "spec.replicas: got 2147483647, and the limit is 5000"],
    [{ drain: { custom: { name: "test", parameters: { a: "a".repeat(9000) } } } }, "and the limit is 8192"],
    [{ maxUnavailable: "0%" }, 'spec.maxUnavailable: got "0%"'],
    [{ drain: { timeout: "1 hour" } }, 'spec.drain.timeout: got "1 hour"'],
    [{ drain: { ...drain, elasticsearch: {} } }, "spec.drain: give at most one"],
    [{ drain: { custom: { name: "tset" } } }, "spec.drain.custom.name: got tset, and this manager has test"],
    [{ drain: { elasticsearch: { port: 70_000 } } }, "spec.drain.elasticsearch.port: expected a number from 1"],
    [{ statefulSet: "missing" }, "spec.statefulSet: there is no StatefulSet missing"],
    [{ statefulSet: "rolling" }, "spec.statefulSet: rolling has updateStrategy RollingUpdate"],
    [{ statefulSet: "es" }, "spec.statefulSet: rollout es has es"],
  ].map(([spec, words]) => [words, spec]),
)("a fault gets a condition and a Warning, moves nothing, and stops no other: %s", async (words, spec) => {
  const { cluster, client, release, pass, seen } = await setUp(1);
  await client.create(StatefulSet, onDelete("bad", 1));
  await client
    .create(StatefulSet, onDelete("rolling", 1, { updateStrategy: { type: "RollingUpdate" } }))
    .then(() => pass("1s"));
  const bad = handlesOn(cluster, "bad");
  await bad.add(spec);
  await Promise.all([bad.release(2), release(2)]).then(() => pass());
  expect([conditionOf(await bad.get(), "Stalled").message, ...(await warningsOf(client, "bad"))]).toEqual(
    Array(2).fill(expect.stringContaining(words)),
  );
  expect([seen.gone, await namesOf(client, PodDisruptionBudget)]).toEqual([pods(0), ["es-rollout"]]);
});

test.each([
  ["delete", { kind: Pod, verbs: ["delete"] }, ({ release }) => release(2, SLOW)],
  ["scale-down", { kind: StatefulSet, verbs: ["update"] }, ({ edit }) => edit({ replicas: 2 })],
])("a %s that gets a 429 is not resent, since another pod may have gone down meanwhile", async (_, request, change) => {
  const fixture = await setUp(3, { replicas: 3 });
  const { cluster, client, seen, pass } = fixture;
  const busy = cluster.inject("429", { ...request, times: 1 });
  await change(fixture);
  await pass("500ms");
  expect(busy.hits).toBe(1);
  const writes = writesOf(cluster, "rollout");
  for (const node of (await client.list(Node)).items)
    await client.patch(Node, node, { merge: { spec: { taints: [NO_NEW_PODS] } } });
  await client.delete(Pod, { name: "es-1" });
  await pass("10s");
  expect(writes.filter((it) => it.startsWith("DELETE") || it.endsWith("/scale"))).toEqual([]);
  expect(seen).toMatchObject({ gone: ["es-1"], sizes: [] });
});

test("a dry run lists the order, and calls no hook", async () => {
  const { release, pass, hook, seen, operator } = await setUp(2, {}, { options: { dryRun: true } });
  const actions = new Set();
  operator.manager.onDecision((it) => actions.add(`${describeAction(it)}: ${it.message}`));
  await release(2).then(() => pass());
  expect([...actions]).toEqual([
    "replace pod es-0 of statefulrollout default/es: the template has changed since the pod was made",
    "replace pod es-1 of statefulrollout default/es: the template has changed since the pod was made",
  ]);
  expect({ hookCalls: hook.calls, gone: seen.gone }).toEqual({ hookCalls: [], gone: [] });
});

test("a manager that is killed at any write of a rollout still converges, and deletes no pod undrained or twice", {
  tags: "long",
}, async () => {
  const writes = await crashAtEveryWrite(async (inject) => {
    const { cluster, release, pass, seen, hook, isUpToDate } = await setUp(
      2,
      { replicas: 2, sparePod: true, drain: { ...drain, checkPeriod: "1s" } },
      { takes: 1000 },
    );
    inject(cluster);
    await release(2, { "trimtab.dev/start-delay": "1s" }).then(() => pass("20s"));
    expect([seen, hook.open(), await isUpToDate()]).toEqual([
      { gone: pods(0, 1, 2), undrained: [], sizes: [3, 2], mostDown: 1 },
      0,
      true,
    ]);
  });
  expect(writes).toBeGreaterThan(25);
});

test("whatever people and the network do, no pod goes undrained, and it comes to rest with no drain open", {
  tags: "long",
}, async () => {
  const step = fc.tuple(
    fc.constantFrom("release", "cordon", "uncordon", "resize", "pause", "resume", "crash"),
    fc.integer({ min: 1, max: 4 }),
    fc.nat(15),
  );
  const play = async (seed, sparePod, steps) => {
    const fixture = await setUp(
      3,
      { replicas: 3, sparePod, drain: { ...drain, checkPeriod: "2s" } },
      { nodes: 5, takes: 5000, seed },
    );
    const { cluster, client, release, cordon, edit, pass, seen, hook, operator, isUpToDate } = fixture;
    const faults = ["lost-reply", "500", "conflict"].map((name) => cluster.inject(name, { chance: 0.05 }));
    faults.push(cluster.inject("stale-watch", { kind: StatefulSet, chance: 0.3, delay: "3s" }));
    for (const [action, number, wait] of steps) {
      await {
        release: () => release(number, { "trimtab.dev/start-delay": "3s" }),
        cordon: () => cordon(`node-${number}`),
        uncordon: () => cordon(`node-${number}`, false),
        resize: () => edit({ replicas: number }),
        pause: () => edit({ paused: true }),
        resume: () => edit({ paused: false }),
        crash: () => operator.crash({ restartAfter: "1s" }),
      }[action]();
      await pass(wait * 1000);
    }
    for (const fault of faults) fault.remove();
    await edit({ paused: false }).then(() => pass("4m"));
    const { spec } = await fixture.get();
    expect([seen.undrained, hook.open(), await isUpToDate(), (await namesOf(client, Pod)).length]).toEqual([
      [],
      0,
      true,
      spec.replicas,
    ]);
  };
  await fc.assert(fc.asyncProperty(fc.nat(), fc.boolean(), fc.array(step, { maxLength: 10, size: "max" }), play), {
    numRuns: 40,
  });
});
