import { readFileSync } from "node:fs";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { folderWith, sandbox } from "../../test/support/helpers.ts";
import { addPod, podSpec, Widget, widgetDefinition, workloadSpec } from "../../test/support/objects.ts";
import { PATCH_TYPES, raw } from "../../test/support/raw.ts";
import {
  ConfigMap,
  CustomResourceDefinition,
  connect,
  Deployment,
  defineKind,
  GoneError,
  Pod,
  UnauthorizedError,
} from "../index.ts";
import { nextSizes } from "./stand-ins/rollout-plan.ts";

test("history lasts five minutes, and then watches and page tokens get 410", async () => {
  const cluster = await sandbox();
  const { client } = cluster;
  for (const name of "ab") await client.create(ConfigMap, { metadata: { name } });
  const { metadata } = await client.request("/api/v1/configmaps?limit=1");
  await client.create(ConfigMap, { metadata: { name: "c" } });
  const resume = () => [
    client.watch(ConfigMap, metadata).next(),
    client.request("/api/v1/configmaps", { query: { continue: metadata.continue } }),
  ];
  await cluster.advance("5m");
  expect(await Promise.all(resume())).toMatchObject([
    { value: { type: "ADDED" } },
    { items: [{ metadata: { name: "b" } }] },
  ]);
  await cluster.advance("1s");
  for (const { reason } of await Promise.allSettled(resume())) expect(reason).toBeInstanceOf(GoneError);
});

describe("what it does not support, it refuses by name", () => {
  const withSchema = (spec) => ({
    ...widgetDefinition,
    spec: {
      ...widgetDefinition.spec,
      versions: [
        {
          name: "v1",
          served: true,
          storage: true,
          schema: { openAPIV3Schema: { type: "object", properties: { spec } } },
        },
      ],
    },
  });
  const withRule = withSchema({ type: "object", "x-kubernetes-validations": [{ rule: "self == oldSelf" }] });
  const Quota = defineKind({ apiVersion: "v1", kind: "ResourceQuota", plural: "resourcequotas" });

  test.for([
    [/has no resourcequotas in v1/, (client) => client.list(Quota)],
    [/does not support pods\/log/, (client) => client.subresource(Pod, { name: "a" }, "log")],
    [
      /does not support CEL rules, as at spec.versions\[0\]/,
      (client) => client.create(CustomResourceDefinition, withRule),
    ],
    [
      /does not support conversion webhooks/,
      (client) =>
        client.create(CustomResourceDefinition, {
          ...widgetDefinition,
          spec: { ...widgetDefinition.spec, conversion: { strategy: "Webhook" } },
        }),
    ],
    [/does not support < and >/, (client) => client.request("/api/v1/pods?labelSelector=a%3E1")],
    [
      /answers only in application\/json/,
      (client) => client.request("/api/v1/pods", { headers: { accept: "application/yaml" } }),
    ],
    [
      /deeper than the sandbox's limit of 200/,
      (client) => client.create(ConfigMap, JSON.parse(`${'{"a":'.repeat(201)}1${"}".repeat(201)}`)),
    ],
  ])("%s", async ([message, attempt]) => expect(attempt((await sandbox()).client)).rejects.toThrow(message));

  test("CEL rules can be waived", async () => {
    const cluster = await sandbox({ ignoreCelRules: true });
    await cluster.load(withRule);
    expect((await cluster.client.list(Widget)).items).toEqual([]);
  });

  test("a pod with a rule that the scheduler lacks stays pending, and says so", async () => {
    const cluster = await sandbox({ standIns: undefined });
    const podAntiAffinity = { requiredDuringSchedulingIgnoredDuringExecution: [{ topologyKey: "zone" }] };
    const pod = await addPod(cluster.client, "a", { spec: { affinity: { podAntiAffinity } } });
    await cluster.settle();
    expect((await cluster.client.get(Pod, pod)).status.conditions[0].message).toMatch(
      /does not support required pod anti-affinity/,
    );
  });
});

test("a definition that comes and goes leaves the stand-ins settled, and takes its objects' dependents along", async () => {
  const cluster = await sandbox({ standIns: undefined });
  for (let round = 0; round < 2; round++) {
    await cluster.load(widgetDefinition);
    const { apiVersion, kind, metadata } = await cluster.client.create(Widget, { metadata: { name: "w" } });
    await cluster.client.create(ConfigMap, {
      metadata: { name: "a", ownerReferences: [{ apiVersion, kind, name: "w", uid: metadata.uid }] },
    });
    await cluster.client.delete(CustomResourceDefinition, widgetDefinition);
    await cluster.settle();
    expect((await cluster.client.list(ConfigMap)).items).toEqual([]);
  }
});

test("the HTTPS front wants its token, and refuses a body past 3 MiB", async () => {
  const kubeconfig = await (await sandbox()).kubeconfig();
  const wrong = folderWith({ config: readFileSync(kubeconfig, "utf8").replace(/token: .*/, "token: wrong") })("config");
  await expect((await connect({ kubeconfig: wrong })).request("/version")).rejects.toThrow(UnauthorizedError);
  const huge = { metadata: { name: "a" }, data: { a: "x".repeat(20 * 1024 * 1024) } };
  await expect((await connect({ kubeconfig })).create(ConfigMap, huge)).rejects.toMatchObject({ code: 413 });
});

test("no body, however odd, breaks the server or changes an object that it was refused for", {
  tags: "long",
}, async () => {
  const cluster = await sandbox();
  const { client } = cluster;
  await cluster.load(widgetDefinition);
  const { resources } = await client.discover();
  await client.create(Deployment, { metadata: { name: "a" }, spec: workloadSpec("a") });
  await client.create(Pod, { metadata: { name: "a" }, spec: podSpec() });
  await client.create(Widget, { metadata: { name: "a" } });
  const key = fc.constantFrom(
    ..."spec status metadata template containers name names versions selector labels ports volumes finalizers parts $patch $retainKeys __proto__ constructor".split(
      " ",
    ),
  );
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 4 },
      fc.constantFrom(null, 1, "a", true),
      fc.dictionary(key, tie("value"), { maxKeys: 3 }),
      fc.array(tie("value"), { maxLength: 2 }),
    ),
  }));
  const existing = resources.filter(({ kind }) => ["Deployment", "Pod", "Widget"].includes(kind));
  const target = fc.oneof(
    fc.tuple(fc.constantFrom(...resources), fc.constant(undefined)),
    fc.tuple(fc.constantFrom(...existing), fc.constantFrom(...Object.values(PATCH_TYPES))),
  );
  await fc.assert(
    fc.asyncProperty(
      target,
      fc.dictionary(key, value, { maxKeys: 3 }),
      async ([{ apiVersion, kind, plural, namespaced }, type], odd) => {
        const collection = `/${apiVersion === "v1" ? "api" : "apis"}/${apiVersion}${namespaced ? "/namespaces/default" : ""}/${plural}`;
        const before = await raw(client, "GET", collection);
        const body = { apiVersion, kind, metadata: type ? { name: "a" } : { generateName: "a-" }, ...odd };
        const reply = await (type
          ? raw(client, "PATCH", `${collection}/a?fieldManager=odd`, body, { "content-type": type })
          : raw(client, "POST", collection, body));
        expect(reply.body.message ?? "").not.toMatch(/the sandbox failed/);
        if (reply.code >= 300) expect(await raw(client, "GET", collection)).toEqual(before);
      },
    ),
    { numRuns: 3000 },
  );
  expect(Object.keys(Object.prototype)).toEqual([]);
});

test("a rolling update never passes its surge or its floor, and always ends", () => {
  fc.assert(
    fc.property(fc.nat(12), fc.nat(3), fc.nat(3), (replicas, maxSurge, maxUnavailable) => {
      const size = (wanted, available = wanted) => ({ wanted, present: wanted, available });
      let [current, old] = [0, replicas];
      for (let step = 0; step <= 2 * replicas; step++) {
        const next = nextSizes(replicas, { rollingUpdate: { maxSurge, maxUnavailable } }, size(current), [size(old)]);
        expect(next.current + old).toBeLessThanOrEqual(replicas + maxSurge);
        expect(current + next.old[0]).toBeGreaterThanOrEqual(replicas - (maxUnavailable || Number(maxSurge === 0)));
        [current, old] = [next.current, next.old[0]];
      }
      expect([current, old]).toEqual([replicas, 0]);
    }),
  );
});
