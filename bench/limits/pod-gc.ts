/** Floods of finished pods, huge ones, and ones that will not go. In each case another namespace's pod must still be collected. */
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:https";
import type { AddressInfo } from "node:net";
import { generate } from "selfsigned";
import { type Client, type Draft, defineKind, Namespace, Pod } from "trimtab";
import { inParallel } from "../fixtures.ts";
import { until } from "../plane.ts";
import { configStatusAt, thousandRules } from "./config.ts";
import type { LimitCase } from "./play.ts";

const Identity = Pod.select({});
const Webhooks = defineKind<{ webhooks: object[] }>({
  apiVersion: "admissionregistration.k8s.io/v1",
  kind: "ValidatingWebhookConfiguration",
  plural: "validatingwebhookconfigurations",
  namespaced: false,
});

const FLAGS = ["--controllers=podgc"];
const KEEP_NONE = "podGC: { retention: { minAge: 0s, rules: [{ maxAge: 0s }] } }\n";
/** How long the other namespace's pod may take to go. One answer of a hanging webhook takes 10 s. */
const PATIENCE = 25_000;

const range = <T>(length: number, item: (at: number) => T): T[] => Array.from({ length }, (_, at) => item(at));

/** Each pod is tried against 999 rules that match none. The last takes the other namespace's pod. */
const rulesForBystander = (filterOf: (at: number) => string): string =>
  thousandRules((at) => (at < 999 ? filterOf(at) : "namespaces: other"));

async function addFinished(client: Client, metadata: Draft<Pod>["metadata"], containers = 1): Promise<void> {
  const specs = range(containers, (at) => ({ name: `c${at}`, image: "x" }));
  const pod = await client.create(Identity, { metadata, spec: { containers: specs } });
  const containerStatuses = specs.map((spec, at) => {
    const state = { terminated: { exitCode: 0, reason: `Reason${at}`, finishedAt: "2026-06-01T00:00:00Z" } };
    return { ...spec, imageID: "", ready: false, restartCount: 0, state };
  });
  const status = { phase: "Succeeded", containerStatuses } as const;
  await client.patch(Identity, pod, { merge: { status } }, { subresource: "status" });
}

function flood(client: Client, count: number, metadata: Draft<Pod>["metadata"] = {}, containers = 1): Promise<void> {
  return inParallel(count, containers > 1 ? 2 : 24, (at) =>
    addFinished(client, { name: `pod-${at}`, namespace: "default", ...metadata }, containers),
  );
}

async function expectBystanderToGo(client: Client): Promise<void> {
  const bystander = { name: "bystander", namespace: "other" };
  await client.create(Namespace, { metadata: { name: "other" } });
  await addFinished(client, bystander);
  const deadline = performance.now() + PATIENCE;
  await until(async () => !(await client.find(Identity, bystander)) || performance.now() > deadline);
  if (await client.find(Identity, bystander)) throw new Error("a pod of another namespace was not collected");
}

/** Puts a webhook on loopback in front of the deletes of pods in `default`. It refuses them, or never answers. */
async function guardDefault(client: Client, behaviour: "refuses" | "hangs"): Promise<void> {
  const { cert, private: key } = await generate([{ name: "commonName", value: "webhook" }], {
    keyType: "ec",
    algorithm: "sha256",
    extensions: [{ name: "subjectAltName", altNames: [{ type: 7, ip: "127.0.0.1" }] }],
  });
  const server = createServer({ cert, key }, (_, response) => behaviour === "hangs" || response.writeHead(500).end());
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  const webhook = {
    name: "guard.example.com",
    admissionReviewVersions: ["v1"],
    sideEffects: "None",
    clientConfig: { url: `https://127.0.0.1:${(server.address() as AddressInfo).port}`, caBundle: btoa(cert) },
    namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": "default" } },
    rules: [{ apiGroups: [""], apiVersions: ["v1"], operations: ["DELETE"], resources: ["pods"] }],
  };
  await client.create(Webhooks, { metadata: { name: "guard" }, webhooks: [webhook] });
}

function besides(name: string, prepare: (client: Client) => Promise<void>, isFloodCleared: boolean): LimitCase {
  return {
    name,
    flags: FLAGS,
    config: KEEP_NONE,
    prepare: ({ client }) => prepare(client),
    async load({ plane: { client } }) {
      await expectBystanderToGo(client);
      const isAnyLive = async (): Promise<boolean> =>
        (await client.list(Identity)).items.some(({ metadata }) => !metadata.deletionTimestamp);
      if (isFloodCleared) await until(async () => !(await isAnyLive()), 2000);
      else if (!(await isAnyLive())) throw new Error(`${name}: the webhook let every delete through`);
    },
  };
}

export const podGCLimits: LimitCase[] = [
  {
    name: "1,000 new rules over 12,000 finished pods",
    flags: FLAGS,
    prepare: ({ client }) => flood(client, 12_000),
    async load({ plane: { client }, statusUrl, configFile }) {
      writeFileSync(
        configFile,
        rulesForBystander((at) => `selector: app=a${at},tier!=db`),
      );
      await until(async () => (await configStatusAt(statusUrl)).waiting);
      await until(async () => !(await configStatusAt(statusUrl)).waiting);
      await expectBystanderToGo(client);
    },
  },
  {
    name: "20 pods of 2,000 containers and 5,000 labels, under 1,000 rules",
    flags: FLAGS,
    config: rulesForBystander((at) => `reasons: [Other${at}]`),
    async load({ plane: { client } }) {
      await flood(client, 20, { labels: Object.fromEntries(range(5000, (at) => [`label-${at}`, "x"])) }, 2000);
      await expectBystanderToGo(client);
    },
  },
  besides(
    "2,000 pods held by 20 finalizers each",
    (client) => flood(client, 2000, { finalizers: range(20, (at) => `example.com/f${at}`) }),
    true,
  ),
  besides(
    "2,000 pods whose deletes a webhook refuses",
    (client) => guardDefault(client, "refuses").then(() => flood(client, 2000)),
    false,
  ),
  besides(
    "2,000 pods whose deletes hang in a webhook",
    (client) => guardDefault(client, "hangs").then(() => flood(client, 2000)),
    false,
  ),
];
