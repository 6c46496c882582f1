import fc from "fast-check";
import { ConfigMap, defineResource, formatJson, Pod, parseJson, Secret, schemas } from "trimtab";
import { expect, test } from "vitest";
import * as z from "zod";
import { podSpec } from "../../support/objects.ts";
import { Thing } from "./scene.ts";

const BIG = 1234567890123456789n;

/** What YAML, or a careless copy, would change. */
const AWKWARD = {
  texts: [
    "a\u0085b",
    "a \u2028 b \u2029",
    "\u007f\u009f\ufffe\uffff",
    "\ufeff\0\t\r\n",
    "😀",
    "yes",
    "0o17",
    "1e3",
    " ",
  ],
  numbers: [BIG, BIG + 1n, -(2n ** 63n), 2n ** 63n - 1n, 2 ** 53, 1e18, 1e21, 1e-7, 0.1, -1.5e300],
  digitsAsText: `${BIG}`,
  keys: parseJson(`{"__proto__":{"a":1},"constructor":"b","<<":{"c":2},"":3,"${"k".repeat(1100)}":4,"a/b~c.d":5}`),
};

export function valuesContract(scene) {
  const { named, eventually } = scene;
  const storedValue = async (name) => (await scene.client.get(Thing, named(name))).spec.value;
  const blank = (name) => scene.client.create(Thing, { metadata: named(name), spec: {} });
  const VERBS = {
    create: (name, value) => scene.client.create(Thing, { metadata: named(name), spec: { value } }),
    apply: (name, value) => scene.client.apply(Thing, { metadata: named(name), spec: { value } }),
    update: async (name, value) => scene.client.update(Thing, { ...(await blank(name)), spec: { value } }),
    "a merge patch": async (name, value) =>
      scene.client.patch(Thing, await blank(name), { merge: { spec: { value } } }),
    load: (name, value) =>
      scene.cluster.load(
        formatJson({ apiVersion: "example.com/v1", kind: "Thing", metadata: named(name), spec: { value } }),
      ),
  };

  test.for(Object.keys(VERBS))("text, numbers and keys come back as given through %s", async (verb) => {
    await VERBS[verb]("a", AWKWARD);
    const stored = await storedValue("a");
    expect(stored).toEqual(AWKWARD);
    expect(Object.keys(stored.keys).sort()).toEqual(Object.keys(AWKWARD.keys).sort());
  });

  test("any text comes back from an apply, as a value and as a key", async () => {
    const texts = fc.sample(fc.string({ unit: "binary", maxLength: 30 }), { seed: 1, numRuns: 300 });
    const everyEarlyCharacter = String.fromCodePoint(...Array(0x2100).keys());
    const value = { everyEarlyCharacter, ...Object.fromEntries(texts.map((text) => [text, text])) };
    await VERBS.apply("a", value);
    expect(await storedValue("a")).toEqual(value);
  });

  test("a 64-bit integer keeps its digits through YAML, the cache, a child, a status and an update", async () => {
    await scene.run((manager) =>
      manager
        .controller(Thing.where({ labels: "parent" }))
        .owns(Thing)
        .reconcile(async ({ spec }, { apply, setStatus }) => {
          await apply(Thing, { metadata: { name: "child" }, spec });
          await setStatus({ seen: spec.value });
        }),
    );
    await scene.cluster.load(
      `apiVersion: example.com/v1\nkind: Thing\nmetadata: {name: a, namespace: ${scene.namespace}, labels: {parent: ""}}\nspec: {value: ${BIG}}`,
    );
    await eventually(async () => expect((await scene.client.get(Thing, named("a"))).status).toEqual({ seen: BIG }));
    const read = await scene.client.get(Thing, named("child"));
    await scene.client.update(Thing, structuredClone({ ...read, metadata: { ...read.metadata, labels: { a: "b" } } }));
    await scene.client.patch(Thing, read, { json: [{ op: "add", path: "/spec/next", value: BIG + 1n }] });
    expect((await scene.client.get(Thing, named("child"))).spec).toEqual({ value: BIG, next: BIG + 1n });
  });

  test("a built-in kind's 64-bit integer is the same whole and selected", async () => {
    const tolerations = [{ operator: "Exists", effect: "NoExecute", tolerationSeconds: 2n ** 63n - 1n }];
    await scene.client.create(Pod, { metadata: named("a"), spec: podSpec({ tolerations }) });
    for (const view of [Pod, Pod.select({ spec: { tolerations: true } })]) {
      expect((await scene.client.get(view, named("a"))).spec.tolerations).toEqual(tolerations);
    }
  });

  test("a spec's 64-bit integer is read exactly as schemas.int64, and as the nearest number as z.number", async () => {
    const spec = z.object({ ids: z.array(schemas.int64), weights: z.array(z.number()) });
    const Account = defineResource({ apiVersion: "example.com/v1", kind: "Account", plural: "accounts", spec });
    const create = (name, ids) =>
      scene.client.create(Account, { metadata: named(name), spec: { ids, weights: [BIG] } });
    await scene.cluster.load(Account.definition());
    const ids = [BIG, 5n, 1234567890123456800n];
    expect(Account.readSpec(await create("a", ids))).toEqual({ ids, weights: [Number(BIG)] });
    await expect(create("b", ["5"])).rejects.toThrow(/spec.ids\[0\].*integer/);
  });

  test("half of a character becomes U+FFFD in an apply, as the server makes it in any other write", async () => {
    await VERBS.apply("a", "a\ud83d");
    expect(await storedValue("a")).toBe("a\ufffd");
  });

  test("a number that JSON lacks is refused by name, and does not remove its field", async () => {
    const thing = await VERBS.create("a", 1);
    const patching = scene.client.patch(Thing, thing, { merge: { spec: { value: Number.NaN } } });
    await expect(patching).rejects.toThrow("spec.value is NaN, and JSON has only finite numbers");
    expect(await storedValue("a")).toBe(1);
  });

  test("a key that is dropped from an applied stringData leaves the Secret, and others' keys stay", async () => {
    const apply = (body) => scene.client.apply(Secret, { metadata: named("a"), ...body });
    await apply({ stringData: { keep: "é", revoked: "2", both: "text" }, data: { both: btoa("data") } });
    await scene.client.patch(Secret, named("a"), { merge: { stringData: { theirs: "3" } } });
    expect((await scene.client.get(Secret, named("a"))).data.both).toBe(btoa("text"));
    expect((await apply({ stringData: { keep: "é" } })).data).toEqual({ keep: "w6k=", theirs: btoa("3") });
  });

  test("a ConfigMap's key named __proto__ is data like any other", async () => {
    const data = parseJson('{"__proto__":"a"}');
    await scene.client.apply(ConfigMap, { metadata: named("a"), data });
    expect(Object.entries((await scene.client.get(ConfigMap, named("a"))).data)).toEqual([["__proto__", "a"]]);
  });
}
