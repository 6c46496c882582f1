/** What `load` takes, and how a YAML body is read, on the sandbox and on a real control plane. */
import { ConfigMap, defineKind, InputError, Namespace, Node, Pod } from "trimtab";
import { startCluster } from "trimtab/testing";
import { afterAll, beforeAll, expect, test } from "vitest";
import { folderWith } from "../support/helpers.ts";
import { PATCH_TYPES, raw } from "../support/raw.ts";

const AllowList = defineKind({ apiVersion: "example.com/v1", kind: "AllowList", plural: "allowlists" });
const DEFINITION = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: allowlists.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: AllowList, plural: allowlists}
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          place: {type: string}
          hosts: {type: array, items: {type: string}}
          limits: {type: object, required: [most], properties: {most: {type: integer}, least: {type: integer}}}
`;
const GOING = { deletionTimestamp: "2029-12-31T00:00:00Z" };

const map = (metadata, rest) => ({ apiVersion: "v1", kind: "ConfigMap", metadata, ...rest });
const allowList = (name, rest) => ({ apiVersion: "example.com/v1", kind: "AllowList", metadata: { name }, ...rest });
const pod = (metadata, container, spec) => ({
  apiVersion: "v1",
  kind: "Pod",
  metadata,
  spec: { containers: [{ name: "a", image: "a", ...container }], ...spec },
});

export function loadContract(real) {
  let cluster;
  let client;
  beforeAll(async () => {
    cluster = await startCluster({ real, standIns: [] });
    ({ client } = cluster);
    await cluster.load(DEFINITION);
  });
  afterAll(() => cluster.stop());

  test("an object with generateName is a new one each time", async () => {
    const object = map({ generateName: "made-", labels: { made: "yes" } });
    await cluster.load(object, object);
    const { items } = await client.list(ConfigMap.where({ labels: "made" }));
    expect(items.map(({ metadata }) => metadata.name)).toEqual(Array(2).fill(expect.stringMatching(/^made-\w{5}$/)));
  });

  test("repeated env names and ports are kept, and such a pod can be loaded again", async () => {
    const env = ["1", "2"].map((value) => ({ name: "A", value }));
    const ports = ["a", "b"].map((name) => ({ name, containerPort: 80 }));
    await cluster.load(pod({ name: "twice" }, { env, ports }));
    await cluster.load(pod({ name: "twice" }, { env, ports, image: "b" }));
    expect((await client.get(Pod, { name: "twice" })).spec.containers).toMatchObject([{ env, ports, image: "b" }]);
  });

  test("an unknown field is dropped, as by a create", async () => {
    await cluster.load(map({ name: "unknown" }, { data: { a: "1" }, colour: "red" }));
    const stored = await client.get(ConfigMap, { name: "unknown" });
    expect(stored.data).toEqual({ a: "1" });
    expect(stored).not.toHaveProperty("colour");
  });

  test("a null is an absent field, the first time and again", async () => {
    const metadata = { name: "nulls", labels: null, ownerReferences: null, finalizers: null, deletionTimestamp: null };
    await cluster.load(allowList("", { metadata, place: null, hosts: ["a"] }));
    await cluster.load(allowList("", { metadata, place: null, hosts: ["b"] }));
    const stored = await client.get(AllowList, { name: "nulls" });
    expect(stored.hosts).toEqual(["b"]);
    expect(stored).not.toHaveProperty("place");
  });

  test("an object whose kind ends in List is no list, and a field named place is kept", async () => {
    await cluster.load(allowList("own", { hosts: ["a"], place: "Oslo" }));
    expect(await client.get(AllowList, { name: "own" })).toMatchObject({ hosts: ["a"], place: "Oslo" });
  });

  test("the items of the server's own lists need no kind, and a list may be empty", async () => {
    const items = [{ metadata: { name: "listed" }, data: { a: "1" } }];
    await cluster.load({ apiVersion: "v1", kind: "ConfigMapList", items }, "apiVersion: v1\nkind: List\nitems:\n");
    expect((await client.get(ConfigMap, { name: "listed" })).data).toEqual({ a: "1" });
  });

  test("loading an object again removes the fields that it leaves out", async () => {
    await cluster.load(map({ name: "again" }, { data: { a: "1", b: "2" } }));
    await cluster.load(map({ name: "again" }, { data: { a: "3" } }));
    expect((await client.get(ConfigMap, { name: "again" })).data).toEqual({ a: "3" });
  });

  test("loading an object again without a required field is refused", async () => {
    await cluster.load(allowList("required", { limits: { most: 2 } }));
    await expect(cluster.load(allowList("required", { limits: { least: 1 } }))).rejects.toThrow(
      /limits.most: Required/,
    );
  });

  test("text and keys from a UTF-16 file come back as given", async () => {
    const text =
      "\ufeffapiVersion: v1\r\nkind: ConfigMap\r\nmetadata: {name: text}\r\ndata: {e2: ., 1.5: é😀, on: 1:30}\r\n";
    await cluster.load(folderWith({ "a.yaml": Buffer.from(text, "utf16le") })("a.yaml"));
    expect((await client.get(ConfigMap, { name: "text" })).data).toEqual({ e2: ".", 1.5: "é😀", true: "1:30" });
  });

  test.for([[["example.com/dns"]], [["orphan"]], [["foregroundDeletion", "example.com/dns"]]])(
    "an object with a deletionTimestamp ends terminating, with its finalizers %j, also when loaded again",
    async ([finalizers]) => {
      const name = finalizers[0].replace(/\W/g, "-").toLowerCase();
      const object = map({ name, finalizers, ...GOING, deletionGracePeriodSeconds: 0 });
      await cluster.load(object);
      await cluster.load(object);
      const { metadata } = await client.get(ConfigMap, { name });
      expect(metadata).toMatchObject({ deletionTimestamp: expect.any(String) });
      expect(metadata.finalizers.toSorted()).toEqual(finalizers.toSorted());
    },
  );

  test("a terminating pod on a node keeps its grace period and its status", async () => {
    await client.create(Node, { metadata: { name: "node" } });
    const going = pod({ name: "going", ...GOING, deletionGracePeriodSeconds: 77 }, {}, { nodeName: "node" });
    await cluster.load({ ...going, status: { phase: "Running" } });
    expect(await client.get(Pod, going)).toMatchObject({
      metadata: { deletionTimestamp: expect.any(String), deletionGracePeriodSeconds: 77 },
      status: { phase: "Running" },
    });
  });

  test("a terminating namespace gets its objects first", async () => {
    const namespace = { apiVersion: "v1", kind: "Namespace", metadata: { name: "going", ...GOING } };
    const inside = map({ name: "inside", namespace: "going" }, { data: { a: "1" } });
    await cluster.load({ ...namespace, status: { phase: "Terminating" } }, inside);
    expect((await client.get(Namespace, namespace)).status.phase).toBe("Terminating");
    expect((await client.get(ConfigMap, inside)).data).toEqual({ a: "1" });
  });

  test.for([
    ["nothing to hold its deletionTimestamp", map({ name: "gone", ...GOING }), /would be gone at once/],
    ["a deletionTimestamp and no node", pod({ name: "gone", ...GOING }), /would be gone at once/],
    ["no name", map({}), /metadata.name is missing, and so is generateName/],
    ["a number for its name", map({ name: 9007199254740993n }), /metadata.name is 9007199254740993, and must be text/],
  ])("an object with %s is refused before anything is loaded", async ([, object, message]) => {
    const error = await cluster.load(map({ name: "before" }), object).catch((it) => it);
    expect(error).toBeInstanceOf(InputError);
    expect(error.message).toMatch(message);
    expect(await client.find(ConfigMap, { name: "before" })).toBeUndefined();
  });

  const applyRaw = (body) =>
    raw(client, "PATCH", "/api/v1/namespaces/default/configmaps/raw?fieldManager=raw", body, {
      "content-type": PATCH_TYPES.apply,
    });
  const asJson = (data) => `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "raw"}, "data": ${data}}`;

  test.for([
    [
      "YAML",
      "%YAML 1.1\n---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: raw}\ndata: {a: x, a: e2,\nb: .}\n---\ndata: {}",
      { a: "e2", b: "." },
    ],
    ["JSON with a line end of YAML's", asJson('{"a": "x\x85y"}'), { a: "x y" }],
    ["YAML that starts as JSON does", asJson("{a: x}"), { a: "x" }],
  ])("the body of an apply is read as YAML: %s", async ([, body, data]) => {
    expect((await applyRaw(body)).body.data).toEqual(data);
  });

  test.for(['"\x7f"', String.raw`"\ud83d\ude00"`])("the body of an apply cannot hold %j, as JSON can", async (text) => {
    expect((await applyRaw(asJson(`{"a": ${text}}`))).code).toBe(400);
  });

  // The sandbox serves no kind that lacks a patch verb.
  if (real) {
    test("a kind that can only be created is sent to the server", async () => {
      const review = (spec) => ({ apiVersion: "authorization.k8s.io/v1", kind: "SubjectAccessReview", spec });
      await cluster.load(review({ user: "a", resourceAttributes: { verb: "get" } }));
      await expect(cluster.load(review({ user: "a" }))).rejects.toThrow(/resourceAttributes/);
    });
  }
}
