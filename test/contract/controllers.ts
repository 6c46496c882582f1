/** What tests can rely on from the cluster's own controllers. It runs on the stand-ins, and on the real KCM and scheduler. */
import {
  ConfigMap,
  ControllerRevision,
  controllerOf,
  Deployment,
  isConditionTrue,
  Lease,
  Namespace,
  Node,
  PersistentVolumeClaim,
  Pod,
  PodDisruptionBudget,
  ReplicaSet,
  StatefulSet,
  TooManyRequestsError,
} from "trimtab";
import { startCluster } from "trimtab/testing";
import { afterAll, beforeAll, beforeEach, expect, test } from "vitest";
import { addPod, namesOf, podSpec, Widget, widgetDefinition, workloadSpec } from "../support/objects.ts";

export function controllersContract(real) {
  let cluster;
  let client;
  let namespace;
  let count = 0;
  const named = (name, more) => ({ name, namespace, ...more });
  const all = async (kind) => (await client.list(kind.where({ namespace }))).items;
  const names = (kind) => namesOf(client, kind.where({ namespace }));
  const eventually = (check) => cluster.until(async () => void (await check()) ?? true);
  const ready = (kind, name, replicas) =>
    eventually(async () => {
      const { metadata, status } = await client.get(kind, named(name));
      expect(status).toMatchObject({
        observedGeneration: metadata.generation,
        replicas,
        readyReplicas: replicas,
        updatedReplicas: replicas,
      });
    });
  const setImage = (kind, name, image) =>
    client.patch(kind, named(name), {
      strategic: { spec: { template: { spec: { containers: [{ name: "main", image }] } } } },
    });
  const child = (name, owners, more) =>
    client.create(ConfigMap, {
      metadata: named(name, {
        ownerReferences: owners.map(({ apiVersion, kind, metadata: { name, uid } }) => ({
          apiVersion,
          kind,
          name,
          uid,
          blockOwnerDeletion: true,
        })),
        ...more,
      }),
    });

  /** Each state that the namespace's pods pass through while `work` runs. */
  async function podStatesDuring(work) {
    const view = Pod.where({ namespace });
    const { items, resourceVersion } = await client.list(view);
    await work();
    await addPod(client, `${namespace}/the-end`);
    const pods = new Map(items.map((pod) => [pod.metadata.name, pod]));
    const states = [];
    for await (const { type, object } of client.watch(view, { resourceVersion })) {
      if (object.metadata.name === "the-end") return states;
      if (type === "DELETED" || object.metadata.deletionTimestamp) pods.delete(object.metadata.name);
      else pods.set(object.metadata.name, object);
      states.push([...pods.values()]);
    }
  }
  const countReady = (pods) => pods.filter(({ status }) => isConditionTrue(status.conditions, "Ready")).length;

  beforeAll(async () => {
    cluster = await startCluster({ real });
    client = cluster.client;
    await cluster.load(widgetDefinition);
  });
  afterAll(() => cluster.stop());
  beforeEach(async () => {
    namespace = `test-${++count}`;
    await client.create(Namespace, { metadata: { name: namespace } });
  });

  test("nodes are ready, and hold Leases", async () => {
    const { items } = await client.list(Node);
    expect(items.map(({ spec, status }) => [spec.taints, isConditionTrue(status.conditions, "Ready")])).toEqual(
      Array(3).fill([undefined, true]),
    );
    expect(await namesOf(client, Lease.where({ namespace: "kube-node-lease" }))).toEqual([
      "node-1",
      "node-2",
      "node-3",
    ]);
  });

  test("a Deployment rolls within its surge and its unavailability", async () => {
    const strategy = { rollingUpdate: { maxSurge: 1, maxUnavailable: 1 } };
    await client.create(Deployment, { metadata: named("web"), spec: workloadSpec("web", { replicas: 4, strategy }) });
    await ready(Deployment, "web", 4);
    const states = await podStatesDuring(() =>
      setImage(Deployment, "web", "app:2").then(() => ready(Deployment, "web", 4)),
    );
    expect(Math.min(...states.map(countReady))).toBeGreaterThanOrEqual(3);
    expect(states.at(-1).map(({ spec }) => spec.containers[0].image)).toEqual(Array(4).fill("app:2"));
    expect((await all(ReplicaSet)).map(({ spec }) => spec.replicas).sort()).toEqual([0, 4]);
    const { metadata, status } = await client.get(Deployment, named("web"));
    expect(metadata.annotations["deployment.kubernetes.io/revision"]).toBe("2");
    expect(status.conditions.map(({ reason }) => reason).sort()).toEqual([
      "MinimumReplicasAvailable",
      "NewReplicaSetAvailable",
    ]);
  });

  test("Recreate never runs two versions at once", async () => {
    await client.create(Deployment, {
      metadata: named("web"),
      spec: workloadSpec("web", { replicas: 2, strategy: { type: "Recreate" } }),
    });
    await ready(Deployment, "web", 2);
    const states = await podStatesDuring(() =>
      setImage(Deployment, "web", "app:2").then(() => ready(Deployment, "web", 2)),
    );
    expect(Math.max(...states.map((pods) => new Set(pods.map(({ spec }) => spec.containers[0].image)).size))).toBe(1);
  });

  test("a ReplicaSet adopts what matches, lets go of what stops matching, and replaces it", async () => {
    const stray = await addPod(client, `${namespace}/stray`, { metadata: { labels: { app: "web" } } });
    await cluster.settle();
    await client.create(ReplicaSet, { metadata: named("web"), spec: workloadSpec("web") });
    await eventually(async () => expect((await all(Pod)).map((pod) => controllerOf(pod)?.name)).toEqual(["web"]));
    await client.patch(Pod, stray, { merge: { metadata: { labels: { app: "debug" } } } });
    await eventually(async () =>
      expect((await all(Pod)).map((pod) => controllerOf(pod)?.name)).toEqual([undefined, "web"]),
    );
  });

  test("a Deployment takes over a ReplicaSet with its template, and a stray pod is one too many", async () => {
    const spec = workloadSpec("web", { replicas: 2 });
    await client.create(ReplicaSet, { metadata: named("old", { labels: { app: "web" } }), spec });
    await client.create(Deployment, { metadata: named("web"), spec });
    await ready(Deployment, "web", 2);
    await addPod(client, `${namespace}/stray`, { metadata: { labels: { app: "web" } } });
    await eventually(async () => expect([await names(ReplicaSet), (await names(Pod)).length]).toEqual([["old"], 2]));
  });

  test("a pod that the server refuses shows on its Deployment", async () => {
    await client.create(Deployment, {
      metadata: named("web"),
      spec: workloadSpec("web", {}, { priorityClassName: "none" }),
    });
    const failure = expect.objectContaining({
      type: "ReplicaFailure",
      reason: "FailedCreate",
      message: expect.stringContaining("no PriorityClass"),
    });
    await eventually(async () =>
      expect((await client.get(Deployment, named("web"))).status.conditions).toContainEqual(failure),
    );
    await client.delete(Deployment, named("web"));
  });

  test("a pod is ready only once its gates are, and shows a new image", async () => {
    const pod = await addPod(client, `${namespace}/a`, {
      spec: { readinessGates: [{ conditionType: "example.com/ok" }] },
    });
    const shows = (...expected) =>
      eventually(async () => {
        const { status } = await client.get(Pod, pod);
        expect([isConditionTrue(status.conditions, "Ready"), status.containerStatuses[0].image]).toEqual(expected);
      });
    await shows(false, "example.com/app:1");
    await client.patch(
      Pod,
      pod,
      { strategic: { status: { conditions: [{ type: "example.com/ok", status: "True" }] } } },
      { subresource: "status" },
    );
    await client.patch(Pod, pod, { strategic: { spec: { containers: [{ name: "main", image: "app:2" }] } } });
    await shows(true, "app:2");
  });

  test("a StatefulSet starts in order, updates from the top down to its partition, and keeps its claims", async () => {
    const claim = {
      metadata: { name: "data" },
      spec: { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } },
    };
    const more = {
      replicas: 3,
      serviceName: "db",
      volumeClaimTemplates: [claim],
      updateStrategy: { rollingUpdate: { partition: 1 } },
    };
    const create = () =>
      client.create(StatefulSet, { metadata: named("db"), spec: workloadSpec("db", more, { nodeName: "node-1" }) });
    const states = await podStatesDuring(() => create().then(() => ready(StatefulSet, "db", 3)));
    expect(Math.max(...states.map((pods) => pods.length - countReady(pods)))).toBe(1);
    await setImage(StatefulSet, "db", "app:2");
    const images = async () => (await all(Pod.where({ labels: "app=db" }))).map(({ spec }) => spec.containers[0].image);
    await eventually(async () => expect(await images()).toEqual(["example.com/app:1", "app:2", "app:2"]));
    await client.delete(Pod, named("db-0"));
    await client.patch(StatefulSet, named("db"), { merge: { spec: { replicas: 1 } } });
    await cluster.settle();
    await eventually(async () => expect(await images()).toEqual(["example.com/app:1"]));
    expect(await names(PersistentVolumeClaim)).toEqual(["data-db-0", "data-db-1", "data-db-2"]);
    expect(await all(ControllerRevision)).toHaveLength(2);
  });

  test("an OnDelete StatefulSet replaces only the pods that are deleted", async () => {
    await client.create(StatefulSet, {
      metadata: named("db"),
      spec: workloadSpec("db", { replicas: 2, updateStrategy: { type: "OnDelete" } }),
    });
    await ready(StatefulSet, "db", 2);
    await setImage(StatefulSet, "db", "app:2");
    await cluster.settle();
    await client.delete(Pod, named("db-0"));
    await eventually(async () => {
      const { updateRevision } = (await client.get(StatefulSet, named("db"))).status;
      expect(
        (await all(Pod)).map(({ metadata }) => metadata.labels["controller-revision-hash"] === updateRevision),
      ).toEqual([true, false]);
    });
  });

  test("the scheduler heeds selectors, affinity, taints and requests, and tries again when things change", async () => {
    const nodeOf = async (name) => (await client.get(Pod, named(name))).spec.nodeName;
    const zone = "topology.kubernetes.io/zone";
    const term = { matchExpressions: [{ key: zone, operator: "NotIn", values: ["zone-a", "zone-b"] }] };
    const big = {
      nodeSelector: { [zone]: "zone-a" },
      containers: [{ name: "main", image: "app:1", resources: { requests: { cpu: "10" } } }],
    };
    await client.patch(
      Node,
      { name: "node-2" },
      { merge: { spec: { taints: [{ key: "gpu", effect: "NoSchedule" }] } } },
    );
    await cluster.settle();
    const specs = {
      affine: {
        affinity: { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms: [term] } } },
      },
      tolerant: { nodeSelector: { [zone]: "zone-b" }, tolerations: [{ key: "gpu", operator: "Exists" }] },
      intolerant: { nodeSelector: { [zone]: "zone-b" } },
      big,
      "big-too": big,
    };
    for (const [name, spec] of Object.entries(specs)) {
      await client.create(Pod, { metadata: named(name), spec: podSpec(spec) });
    }
    await cluster.settle();
    expect(await Promise.all(Object.keys(specs).map(nodeOf))).toEqual([
      "node-3",
      "node-2",
      undefined,
      "node-1",
      undefined,
    ]);
    expect((await client.get(Pod, named("big-too"))).status.conditions[0]).toMatchObject({
      reason: "Unschedulable",
      message: expect.stringContaining("1 Insufficient cpu"),
    });
    await client.delete(Pod, named("big"));
    await client.patch(Node, { name: "node-2" }, { merge: { spec: { taints: null } } });
    await eventually(async () =>
      expect([await nodeOf("intolerant"), await nodeOf("big-too")]).toEqual(["node-2", "node-1"]),
    );
  });

  test("a pod can be told to finish", async () => {
    const annotations = { "trimtab.dev/run-for": "1s", "trimtab.dev/exit-code": "3" };
    await addPod(client, `${namespace}/a`, { metadata: { annotations }, spec: { restartPolicy: "Never" } });
    await eventually(async () =>
      expect((await all(Pod))[0].status).toMatchObject({
        phase: "Failed",
        containerStatuses: [{ state: { terminated: { exitCode: 3 } } }],
      }),
    );
  });

  test("a disruption budget lets through only as many evictions as it allows", async () => {
    await client.create(Deployment, {
      metadata: named("web"),
      spec: workloadSpec("web", { replicas: 3, minReadySeconds: 0 }),
    });
    await ready(Deployment, "web", 3);
    const budgetOf = async (maxUnavailable, disruptionsAllowed) => {
      const { metadata } = await client.apply(PodDisruptionBudget, {
        metadata: named("web"),
        spec: { maxUnavailable, selector: { matchLabels: { app: "web" } } },
      });
      const expected = { observedGeneration: metadata.generation, disruptionsAllowed, expectedPods: 3 };
      await eventually(async () =>
        expect((await client.get(PodDisruptionBudget, metadata)).status).toMatchObject(expected),
      );
    };
    const [pod] = await all(Pod);
    await budgetOf(0, 0);
    await expect(client.evict(Pod, pod)).rejects.toThrow(TooManyRequestsError);
    await budgetOf("34%", 2);
    expect(await client.evict(Pod, pod)).toBe(true);
  });

  test("a dependent goes when its last owner has, custom owners included", async () => {
    const owners = [await child("owner", []), await client.create(Widget, { metadata: named("owner") })];
    await child("grandchild", [await child("child", owners)]);
    await client.delete(ConfigMap, owners[0]);
    await eventually(async () =>
      expect((await client.get(ConfigMap, named("child"))).metadata.ownerReferences).toHaveLength(1),
    );
    await client.delete(Widget, owners[1]);
    await eventually(async () => expect(await names(ConfigMap)).toEqual([]));
  });

  test("Foreground waits for dependents, and Orphan frees them", async () => {
    const [waiting, orphaning] = [await child("waiting", []), await child("orphaning", [])];
    const held = await child("held", [waiting], { finalizers: ["example.com/hold"] });
    await child("freed", [orphaning]);
    await cluster.settle();
    await client.delete(ConfigMap, waiting, { propagation: "Foreground" });
    await client.delete(ConfigMap, orphaning, { propagation: "Orphan" });
    await cluster.settle();
    await eventually(async () => expect(await names(ConfigMap)).toEqual(["freed", "held", "waiting"]));
    await client.patch(ConfigMap, held, { merge: { metadata: { finalizers: null } } });
    await eventually(async () =>
      expect((await all(ConfigMap)).map(({ metadata }) => [metadata.name, metadata.ownerReferences])).toEqual([
        ["freed", undefined],
      ]),
    );
  });

  test("a deleted namespace is emptied, and then goes", async () => {
    await client.create(Deployment, { metadata: named("web"), spec: workloadSpec("web") });
    await client.create(Widget, { metadata: named("a") });
    await ready(Deployment, "web", 1);
    await client.delete(Namespace, { name: namespace });
    await cluster.until(async () => !(await client.find(Namespace, { name: namespace })));
    expect([await names(Pod), await names(Widget)]).toEqual([[], []]);
  });
}
