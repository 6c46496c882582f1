/** What a client can rely on. It runs unchanged on the sandbox and on a real kube-apiserver. */

import {
  AlreadyExistsError,
  ConfigMap,
  ConflictError,
  CronJob,
  CustomResourceDefinition,
  DaemonSet,
  Deployment,
  defineKind,
  ForbiddenError,
  HorizontalPodAutoscaler,
  InvalidError,
  Job,
  Lease,
  Namespace,
  Node,
  NotFoundError,
  PersistentVolumeClaim,
  Pod,
  PodDisruptionBudget,
  retryOnConflict,
  Secret,
  Service,
  TooManyRequestsError,
} from "trimtab";
import { startCluster } from "trimtab/testing";
import { afterAll, beforeAll, beforeEach, describe, expect, test } from "vitest";
import { readBody } from "../../src/client/transport.ts";
import { sleep } from "../../src/time/wait.ts";
import { addPod, namesOf, podSpec, Widget, widgetDefinition, workloadSpec } from "../support/objects.ts";
import { PATCH_TYPES, raw, send } from "../support/raw.ts";

export function apiContract(real) {
  let cluster;
  let client;
  let namespace;
  let count = 0;
  const named = (name, more) => ({ name, namespace, ...more });
  const configMap = (name, data = { a: "1" }, more = {}) =>
    client.create(ConfigMap, { metadata: named(name, more), data });
  const fieldsOf = (error) => error.status.details.causes.map(({ field }) => field);
  const failureOf = (promise) =>
    promise.then(
      () => expect.unreachable("it was accepted"),
      (error) => error,
    );

  async function take(count, watch) {
    const seen = [];
    for await (const { type, object } of watch) if (seen.push(`${type} ${object.metadata.name}`) === count) return seen;
  }

  beforeAll(async () => {
    cluster = await startCluster({ real, standIns: [] });
    client = cluster.client;
    await cluster.load(widgetDefinition);
  });
  afterAll(() => cluster.stop());
  beforeEach(async () => {
    namespace = `test-${++count}`;
    await client.create(Namespace, { metadata: { name: namespace } });
  });

  describe("writes", () => {
    test("a name is taken once, and generateName finds a free one", async () => {
      await configMap("a");
      await expect(configMap("a")).rejects.toThrow(AlreadyExistsError);
      const generated = await client.create(ConfigMap, { metadata: { generateName: "a-", namespace } });
      expect(generated.metadata.name).toMatch(/^a-[a-z0-9]{5}$/);
    });

    test("what was read can be written back, and that is no write", async () => {
      const pod = await addPod(client, `${namespace}/a`, { phase: "Running" });
      expect(await client.update(Pod, pod)).toEqual(pod);
      expect(await client.update(Pod, pod, { subresource: "status" })).toEqual(pod);
    });

    test("a stale update conflicts, and retryOnConflict gets past it", async () => {
      const stale = await configMap("a");
      await client.patch(ConfigMap, stale, { merge: { data: { b: "2" } } });
      await expect(client.update(ConfigMap, stale)).rejects.toThrow(ConflictError);
      const reads = [stale];
      const change = async () => {
        const read = reads.pop() ?? (await client.get(ConfigMap, stale));
        return client.update(ConfigMap, { ...read, data: { ...read.data, c: "3" } });
      };
      expect((await cluster.until(retryOnConflict(change, (time) => sleep(cluster.clock, time)))).data).toEqual({
        a: "1",
        b: "2",
        c: "3",
      });
    });

    test.for([
      { merge: { data: { a: "2" } } },
      { strategic: { data: { a: "2" } } },
      { json: [{ op: "replace", path: "/data/a", value: "2" }] },
    ])("a patch is bound to its target's UID, and on request to its version: %o", async (patch) => {
      const first = await configMap("a");
      await client.patch(ConfigMap, first, { merge: { data: { b: "1" } } });
      await expect(client.patch(ConfigMap, first, patch, { ifUnchanged: true })).rejects.toThrow(ConflictError);
      expect((await client.patch(ConfigMap, first, patch)).data.a).toBe("2");
      await client.delete(ConfigMap, first);
      await configMap("a");
      await expect(client.patch(ConfigMap, first, patch)).rejects.toThrow(InvalidError);
      expect((await client.get(ConfigMap, first)).data).toEqual({ a: "1" });
    });

    test("a strategic patch merges lists by key, and obeys its directives", async () => {
      const containers = ["a", "b", "c"].map((name) => ({ name, image: "app:1" }));
      const web = await client.create(Deployment, {
        metadata: named("web"),
        spec: workloadSpec("web", {}, { containers }),
      });
      const patched = await client.patch(Deployment, web, {
        strategic: {
          spec: {
            strategy: { $retainKeys: ["type"], type: "Recreate" },
            template: {
              spec: {
                "$setElementOrder/containers": [{ name: "c" }, { name: "a" }],
                containers: [
                  { name: "a", image: "app:2" },
                  { name: "b", $patch: "delete" },
                ],
              },
            },
          },
        },
      });
      expect(patched.spec.template.spec.containers.map(({ name, image }) => `${name} ${image}`)).toEqual([
        "c app:1",
        "a app:2",
      ]);
      expect(patched.spec.strategy).toEqual({ type: "Recreate" });
    });

    test("apply drops what its manager gives up, shares equal values, and takes others' only by force", async () => {
      const applyAs = (fieldManager, data, force) =>
        client.apply(ConfigMap, { metadata: named("a"), data }, { fieldManager, force });
      await applyAs("alice", { mine: "1", shared: "1" });
      await applyAs("bob", { shared: "1", theirs: "1" });
      expect((await applyAs("alice", { other: "1" })).data).toEqual({ shared: "1", theirs: "1", other: "1" });
      expect(fieldsOf(await failureOf(applyAs("alice", { theirs: "2" })))).toEqual([".data.theirs"]);
      expect((await applyAs("alice", { theirs: "2" }, true)).data).toEqual({ shared: "1", theirs: "2" });
    });

    test("the spec raises the generation, and the status is written only through its subresource", async () => {
      const created = await client.create(Widget, { metadata: named("a"), spec: {}, status: { phase: "Early" } });
      expect(created).toMatchObject({ metadata: { generation: 1 }, spec: { replicas: 1 } });
      expect(created.status).toBeUndefined();
      const both = { merge: { spec: { color: "red" }, status: { phase: "Up" } } };
      const viaStatus = await client.patch(Widget, created, both, { subresource: "status" });
      expect([viaStatus.metadata.generation, viaStatus.spec.color, viaStatus.status]).toEqual([
        1,
        undefined,
        { phase: "Up" },
      ]);
      expect((await client.patch(Widget, created, both)).metadata.generation).toBe(2);
    });

    test("scale reads and writes the replicas", async () => {
      const web = await client.create(Deployment, { metadata: named("web"), spec: workloadSpec("web") });
      const scale = await client.subresource(Deployment, web, "scale");
      expect(scale).toMatchObject({ spec: { replicas: 1 }, status: { replicas: 0, selector: "app=web" } });
      await client.subresource(Deployment, web, "scale", { method: "PUT", body: { ...scale, spec: { replicas: 0 } } });
      expect((await client.get(Deployment, web)).spec.replicas).toBe(0);
      await expect(client.subresource(Deployment, web, "scale", { method: "PUT", body: scale })).rejects.toThrow(
        ConflictError,
      );
    });

    test("whoever scales takes the replicas from whoever applied them", async () => {
      const applyWeb = () =>
        client.apply(Deployment, { metadata: named("web"), spec: workloadSpec("web", { replicas: 2 }) });
      const headers = { "content-type": PATCH_TYPES.merge };
      await client.subresource(Deployment, await applyWeb(), "scale", {
        method: "PATCH",
        headers,
        body: { spec: { replicas: 5 } },
      });
      expect(fieldsOf(await failureOf(applyWeb()))).toEqual([".spec.replicas"]);
    });

    test("a pod is bound once", async () => {
      const pod = await addPod(client, `${namespace}/a`);
      const bind = (name) =>
        client.subresource(Pod, pod, "binding", {
          method: "POST",
          body: { metadata: { name: "a" }, target: { name } },
        });
      await bind("node-1");
      await expect(bind("node-2")).rejects.toThrow(ConflictError);
      expect((await client.get(Pod, pod)).spec.nodeName).toBe("node-1");
    });

    test("text survives whole, in any script", async () => {
      const data = { text: 'naïve 日本語 🚀 "quoted" \\ ]}\n'.repeat(5000), constructor: "x" };
      await configMap("a", data);
      expect((await client.list(ConfigMap.where({ namespace }))).items[0].data).toEqual(data);
    });
  });

  describe("deletion", () => {
    test("a delete never hits a successor of the same name", async () => {
      const first = await configMap("a");
      expect(await client.delete(ConfigMap, named("a"))).toBe(true);
      expect(await client.delete(ConfigMap, first)).toBe(false);
      await configMap("a");
      expect(await client.delete(ConfigMap, first)).toBe(false);
      expect(await namesOf(client, ConfigMap.where({ namespace }))).toEqual(["a"]);
    });

    test("nor a pod's, nor a pod that has changed, on request", async () => {
      const first = await addPod(client, `${namespace}/a`);
      await client.delete(Pod, first);
      const second = await addPod(client, `${namespace}/a`, { node: "n" });
      expect([await client.delete(Pod, first), await client.evict(Pod, first)]).toEqual([false, false]);
      await client.patch(Pod, second, { merge: { metadata: { labels: { keep: "me" } } } });
      await expect(client.delete(Pod, second, { ifUnchanged: true })).rejects.toThrow(ConflictError);
      expect((await client.get(Pod, second)).metadata.deletionTimestamp).toBeUndefined();
    });

    test("a finalizer holds an object until it is removed, and none can be added meanwhile", async () => {
      const held = await configMap("a", {}, { finalizers: ["example.com/a"] });
      await client.delete(ConfigMap, held);
      const setFinalizers = (finalizers) => client.patch(ConfigMap, held, { merge: { metadata: { finalizers } } });
      await expect(setFinalizers(["example.com/a", "example.com/b"])).rejects.toThrow(InvalidError);
      await setFinalizers([]);
      expect(await client.find(ConfigMap, held)).toBeUndefined();
    });

    test("a bound pod has a grace period, which can only shrink", async () => {
      const pod = await addPod(client, `${namespace}/a`, { node: "n" });
      const graceAfter = async (gracePeriodSeconds) => {
        await client.delete(Pod, pod, { gracePeriodSeconds });
        return (await client.find(Pod, pod))?.metadata.deletionGracePeriodSeconds;
      };
      expect([await graceAfter(), await graceAfter(60), await graceAfter(20), await graceAfter(0)]).toEqual([
        30,
        30,
        20,
        undefined,
      ]);
    });

    test("eviction spends a disruption budget, and stops when it is empty", async () => {
      const pods = [];
      for (const name of ["a", "b"]) {
        const pod = await addPod(client, `${namespace}/${name}`, { node: "n", metadata: { labels: { app: "web" } } });
        const status = { phase: "Running", conditions: [{ type: "Ready", status: "True" }] };
        pods.push(await client.patch(Pod, pod, { merge: { status } }, { subresource: "status" }));
      }
      await cluster.load({
        apiVersion: "policy/v1",
        kind: "PodDisruptionBudget",
        metadata: named("web"),
        spec: { minAvailable: 1, selector: { matchLabels: { app: "web" } } },
        status: { observedGeneration: 1, disruptionsAllowed: 1, currentHealthy: 2, desiredHealthy: 1, expectedPods: 2 },
      });
      expect(await client.evict(Pod, pods[0])).toBe(true);
      await expect(client.evict(Pod, pods[1])).rejects.toThrow(TooManyRequestsError);
      expect((await client.get(PodDisruptionBudget, named("web"))).status.disruptionsAllowed).toBe(0);
      expect((await client.get(Pod, pods[0])).status.conditions.map(({ reason }) => reason)).toContain(
        "EvictionByEvictionAPI",
      );
    });

    test("nothing new goes into a namespace that is missing or being deleted", async () => {
      await expect(configMap("a", {}, { namespace: "nowhere" })).rejects.toThrow(NotFoundError);
      await client.delete(Namespace, { name: namespace });
      await cluster.until(
        async () => (await configMap(`a-${++count}`).catch((error) => error)) instanceof ForbiddenError,
      );
      await expect(client.delete(Namespace, { name: "default" })).rejects.toThrow(ForbiddenError);
    });

    test("deleting a definition deletes its objects, and then its kind", async () => {
      const spec = { ...widgetDefinition.spec, group: "other.example.com" };
      const Other = defineKind({ apiVersion: "other.example.com/v1", kind: "Widget", plural: "widgets" });
      await cluster.load({ ...widgetDefinition, metadata: { name: "widgets.other.example.com" }, spec });
      await client.create(Other, { metadata: named("a") });
      await client.delete(CustomResourceDefinition, { name: "widgets.other.example.com" });
      await cluster.until(
        async () => !(await client.find(CustomResourceDefinition, { name: "widgets.other.example.com" })),
      );
      await cluster.until(() =>
        client.list(Other).then(
          () => false,
          ({ code }) => code === 404,
        ),
      );
      // A missing kind must not pass for a missing object.
      await expect(client.find(Other, named("a"))).rejects.toMatchObject({ code: 404 });
    });
  });

  describe("reads", () => {
    test("pages come from one moment, whatever happens between them", async () => {
      for (const name of ["a", "b", "c"]) await configMap(name);
      const page = (query) =>
        client.request(`/api/v1/namespaces/${namespace}/configmaps`, { query: { limit: 2, ...query } });
      const first = await page();
      await client.delete(ConfigMap, named("c"));
      await configMap("d");
      const second = await page({ continue: first.metadata.continue });
      expect([first, second].map(({ items }) => items.map(({ metadata }) => metadata.name))).toEqual([
        ["a", "b"],
        ["c"],
      ]);
      expect([first.metadata.remainingItemCount, second.metadata.continue || undefined]).toEqual([1, undefined]);
    });

    test("a list longer than a page comes whole", async () => {
      await Promise.all(Array.from({ length: 520 }, (_, at) => configMap(`item-${at}`)));
      expect(new Set(await namesOf(client, ConfigMap.select({}).where({ namespace }))).size).toBe(520);
    });

    test("label and field selectors narrow a list", async () => {
      await addPod(client, `${namespace}/a`, { node: "x", metadata: { labels: { tier: "web" } } });
      await addPod(client, `${namespace}/b`, { phase: "Running" });
      await client.create(Widget, { metadata: named("w"), spec: { color: "red" } });
      const found = (kind, filter) => namesOf(client, kind.where({ namespace, ...filter }));
      expect(await found(Pod, { labels: "tier notin (web)" })).toEqual(["b"]);
      expect(await found(Pod, { fields: "spec.nodeName=x,status.phase!=Running" })).toEqual(["a"]);
      expect(await found(Pod, { fields: "spec.nodeName=" })).toEqual(["b"]);
      expect(await found(Widget, { fields: "spec.color=red" })).toEqual(["w"]);
      await expect(found(Pod, { fields: "spec.nope=1" })).rejects.toMatchObject({ code: 400 });
    });

    test("a selection gives those fields and the identity, and cannot be sent back whole", async () => {
      const { metadata } = await addPod(client, `${namespace}/a`, { node: "x" });
      const pod = await client.get(Pod.select({ spec: { nodeName: true } }), metadata);
      const { name, uid, resourceVersion } = metadata;
      expect(pod).toEqual({
        metadata: { name, namespace, uid, resourceVersion, generation: 1 },
        spec: { nodeName: "x" },
      });
      await expect(client.update(Pod, structuredClone(pod))).rejects.toThrow(/only a whole object/);
    });

    test("a watch sees an object enter and leave its selector", async () => {
      const view = ConfigMap.where({ namespace, labels: { on: "yes" } });
      const { resourceVersion } = await client.list(view);
      const object = await configMap("a");
      for (const labels of [{ on: "yes" }, { other: "1" }, { on: "no" }]) {
        await client.patch(ConfigMap, object, { merge: { metadata: { labels } } });
      }
      expect(await take(3, client.watch(view, { resourceVersion }))).toEqual(["ADDED a", "MODIFIED a", "DELETED a"]);
    });

    test("a watch with no version begins with what is there", async () => {
      await configMap("a");
      const watch = client.watch(ConfigMap.where({ namespace }));
      expect((await watch.next()).value.object.metadata.name).toBe("a");
      await configMap("b");
      expect(await take(1, watch)).toEqual(["ADDED b"]);
    });

    test("a watch gets a bookmark before its timeout", async () => {
      const { resourceVersion } = await client.list(ConfigMap.where({ namespace }));
      const path = `/api/v1/namespaces/${namespace}/configmaps?watch=1&allowWatchBookmarks=true&timeoutSeconds=4&resourceVersion=${resourceVersion}`;
      // A bookmark is sent only if something has changed since the watch opened, so the write must come after that.
      const response = await send(client, "GET", path);
      await configMap("a");
      const events = String(await cluster.until(readBody(response)))
        .trim()
        .split("\n")
        .map((line) => JSON.parse(line).type);
      expect(events.slice(0, 2)).toEqual(["ADDED", "BOOKMARK"]);
    });

    test("discovery names each resource's scope and subresources", async () => {
      const { resources, failures } = await client.discover();
      const find = (plural, group = "") => resources.find((it) => it.plural === plural && it.group === group);
      expect(failures).toEqual({});
      expect(find("nodes")).toMatchObject({ kind: "Node", namespaced: false });
      expect(find("widgets", "example.com").subresources.toSorted()).toEqual(["scale", "status"]);
      expect(await client.discover()).toEqual({ resources, failures });
    });
  });

  describe("defaults and admission", () => {
    test("a pod tolerates a failed node for 300 s, and a new node starts tainted", async () => {
      const { spec, status } = await addPod(client, `${namespace}/a`, {
        spec: { priorityClassName: "system-node-critical" },
      });
      expect(spec.tolerations.map(({ key, tolerationSeconds }) => `${key} ${tolerationSeconds}`)).toEqual([
        "node.kubernetes.io/not-ready 300",
        "node.kubernetes.io/unreachable 300",
      ]);
      expect([spec.priority, status]).toEqual([2_000_001_000, { phase: "Pending", qosClass: "BestEffort" }]);
      const node = await client.create(Node, {
        metadata: { name: namespace },
        spec: { podCIDR: "10.1.0.0/24" },
        status: { capacity: { cpu: "0.5" } },
      });
      expect(node.spec).toEqual({
        podCIDR: "10.1.0.0/24",
        podCIDRs: ["10.1.0.0/24"],
        taints: [{ key: "node.kubernetes.io/not-ready", effect: "NoSchedule" }],
      });
      expect(node.status.allocatable).toEqual({ cpu: "500m" });
    });

    const template = { spec: podSpec({ restartPolicy: "Never" }) };
    const target = { apiVersion: "apps/v1", kind: "Deployment", name: "web" };
    test.for(
      [
        [
          Service,
          { spec: { ports: [{ port: 80 }] } },
          {
            spec: {
              type: "ClusterIP",
              clusterIP: expect.stringMatching(/^10\.96\./),
              ports: [{ targetPort: 80, protocol: "TCP" }],
            },
          },
        ],
        [
          Service,
          { spec: { type: "NodePort", ports: [{ port: 80 }] } },
          { spec: { ports: [{ nodePort: expect.any(Number) }], externalTrafficPolicy: "Cluster" } },
        ],
        [Secret, { stringData: { a: "é" } }, { type: "Opaque", data: { a: "w6k=" } }],
        [
          Job,
          { spec: { template } },
          {
            metadata: { labels: { "job-name": "a" } },
            spec: { completions: 1, backoffLimit: 6, template: { metadata: { labels: { "job-name": "a" } } } },
          },
        ],
        [
          CronJob,
          { spec: { schedule: "* * * * *", jobTemplate: { spec: { template } } } },
          { spec: { concurrencyPolicy: "Allow", failedJobsHistoryLimit: 1 } },
        ],
        [
          DaemonSet,
          { spec: workloadSpec("a") },
          {
            spec: { updateStrategy: { rollingUpdate: { maxUnavailable: 1, maxSurge: 0 } } },
            status: { numberReady: 0 },
          },
        ],
        [
          HorizontalPodAutoscaler,
          { spec: { scaleTargetRef: target, maxReplicas: 3 } },
          { spec: { minReplicas: 1, metrics: [{ resource: { target: { averageUtilization: 80 } } }] } },
        ],
        [
          PersistentVolumeClaim,
          { spec: { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1024Mi" } } } },
          { spec: { resources: { requests: { storage: "1Gi" } } }, status: { phase: "Pending" } },
        ],
      ].map(([kind, draft, expected]) => ({ name: kind.resource.kind, kind, draft, expected })),
    )("a $name gets its defaults", async ({ kind, draft, expected }) => {
      expect(await client.create(kind, { metadata: named("a"), ...draft })).toMatchObject(expected);
    });

    test("a custom resource keeps only what its storage version has", async () => {
      const version = (name, storage, properties) => ({
        name,
        storage,
        served: true,
        schema: { openAPIV3Schema: { type: "object", properties } },
      });
      const versions = [
        version("v1", true, { a: { type: "string" } }),
        version("v2", false, { a: { type: "string" }, b: { type: "string", default: "x" } }),
      ];
      await cluster.load({
        ...widgetDefinition,
        metadata: { name: "widgets.two.example.com" },
        spec: { ...widgetDefinition.spec, group: "two.example.com", versions },
      });
      const Second = defineKind({ apiVersion: "two.example.com/v2", kind: "Widget", plural: "widgets" });
      const { a, b, apiVersion } = await client.create(Second, { metadata: named("a"), a: "1", b: "2" });
      expect([a, b, apiVersion]).toEqual(["1", undefined, "two.example.com/v2"]);
    });

    test("a custom resource is pruned, defaulted and validated by its schema", async () => {
      const widget = await client.create(Widget, {
        metadata: named("a"),
        junk: 1,
        spec: { junk: 1, note: null, color: null, extra: { kept: 1 }, parts: [{ name: "p" }] },
      });
      expect([widget.junk, widget.spec]).toEqual([
        undefined,
        { replicas: 1, note: null, extra: { kept: 1 }, parts: [{ name: "p", unit: "mm" }] },
      ]);
      const spec = { replicas: 11, color: "blue", code: "A", tags: ["x", "x"] };
      const error = await failureOf(client.create(Widget, { metadata: named("b"), spec }));
      expect(fieldsOf(error).sort()).toEqual(["spec.code", "spec.color", "spec.replicas", "spec.tags[1]"]);
    });
  });

  describe("bad input", () => {
    const maps = () => `/api/v1/namespaces/${namespace}/configmaps`;
    const body = (more) => JSON.stringify({ metadata: { name: "b" }, ...more });
    test.for([
      ["a body that is not JSON", 400, "BadRequest", "POST", "", "{"],
      ["a wrong type", 400, "BadRequest", "POST", "", body({ data: { a: 1 } })],
      ["another kind", 400, "BadRequest", "POST", "", body({ apiVersion: "v1", kind: "Secret" })],
      ["another namespace", 400, "BadRequest", "POST", "", body({ metadata: { name: "b", namespace: "default" } })],
      ["another name", 400, "BadRequest", "PUT", "/a", body()],
      [
        "an unknown field, under strict validation",
        400,
        "BadRequest",
        "POST",
        "?fieldValidation=Strict",
        body({ dta: {} }),
      ],
      ["a bad page token", 400, "BadRequest", "GET", "?limit=1&continue=nonsense"],
      ["a bad selector", 400, "BadRequest", "GET", "?labelSelector=a%3D%3D%3Db"],
      ["no name", 422, "Invalid", "POST", "", "{}"],
      ["a bad name", 422, "Invalid", "POST", "", body({ metadata: { name: "B_" } })],
      ["data past 1 MiB", 422, "Invalid", "POST", "", body({ data: { a: "x".repeat(1024 * 1024 + 1) } })],
      [
        "a body past 3 MiB",
        413,
        "RequestEntityTooLarge",
        "POST",
        "",
        body({ data: { a: "x".repeat(3 * 1024 * 1024) } }),
      ],
      ["a patch sent as plain JSON", 415, "UnsupportedMediaType", "PATCH", "/a", "{}"],
      [
        "a failed JSON patch test",
        422,
        "Invalid",
        "PATCH",
        "/a",
        '[{"op":"test","path":"/data/a","value":"2"}]',
        PATCH_TYPES.json,
      ],
      ["an apply with no manager", 422, "Invalid", "PATCH", "/a", "{}", PATCH_TYPES.apply],
      ["a PUT on a collection", 405, "MethodNotAllowed", "PUT", "", body()],
      ["a version from the future", 504, "Timeout", "GET", "?resourceVersion=99999999"],
    ])("%s gets %i %s, and changes nothing", async ([, code, reason, method, suffix, text, type]) => {
      const before = await configMap("a");
      const reply = await raw(client, method, maps() + suffix, text, type && { "content-type": type });
      expect([reply.code, reply.body.kind, reply.body.reason]).toEqual([code, "Status", reason]);
      expect((await client.list(ConfigMap.where({ namespace }))).items).toEqual([before]);
    });

    test("an unknown field is dropped, with a warning", async () => {
      const { body: created, headers } = await raw(client, "POST", maps(), body({ dta: {} }));
      expect([created.dta, String(headers.warning)]).toEqual([undefined, '299 - "unknown field \\"dta\\""']);
    });

    test("a Lease's time needs exactly six fractional digits", async () => {
      const renewedAt = (renewTime) => client.create(Lease, { metadata: named("a"), spec: { renewTime } });
      await expect(renewedAt("2030-01-01T00:00:00.123Z")).rejects.toMatchObject({ code: 400 });
      expect((await renewedAt("2030-01-01T01:00:00.123456+01:00")).spec.renewTime).toBe("2030-01-01T00:00:00.123456Z");
    });

    test("every fault of a workload is named by its field", async () => {
      const spec = workloadSpec(
        "web",
        { replicas: -1, selector: { matchLabels: { app: "other" } } },
        { containers: [{ name: "a" }] },
      );
      const error = await failureOf(client.create(Deployment, { metadata: named("web"), spec }));
      expect(fieldsOf(error).sort()).toEqual([
        "spec.replicas",
        "spec.template.metadata.labels",
        "spec.template.spec.containers[0].image",
      ]);
    });
  });
}
