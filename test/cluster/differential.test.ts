import { Namespace } from "trimtab";
import { startCluster } from "trimtab/testing";
import { afterAll, beforeAll, expect, test } from "vitest";
import { CASES, OTHER_COLLECTIONS } from "../contract/cases.ts";
import { COLLECTIONS, operationsFor } from "../contract/operations.ts";
import { Widget, widgetDefinition } from "../support/objects.ts";
import { PATCH_TYPES, raw } from "../support/raw.ts";

const FIRST_SEED = Number(process.env.FIRST_SEED ?? 1);
const SEEDS = Number(process.env.SEEDS ?? 150);

let clusters;
beforeAll(async () => {
  clusters = await Promise.all([false, true].map((real) => startCluster({ real, standIns: [] })));
  for (const cluster of clusters) await cluster.load(widgetDefinition);
  // A real server starts a new kind's history at its first read, and holds back creates for its first seconds.
  await clusters[1].client.list(Widget);
  await clusters[1].advance("5s");
});
afterAll(() => Promise.all(clusters.map((cluster) => cluster.stop())));

/** Plays operations on one server, and gives its answers with UIDs, versions and times made comparable. */
class Player {
  #aliases = new Map();
  #known = new Map();

  constructor({ client }, namespace) {
    this.client = client;
    this.namespace = namespace;
  }

  async begin() {
    this.start = (await this.client.create(Namespace, { metadata: { name: this.namespace } })).metadata.resourceVersion;
  }

  path(kind) {
    const [apiVersion, plural] = COLLECTIONS[kind] ?? OTHER_COLLECTIONS[kind];
    return `/${apiVersion === "v1" ? "api" : "apis"}/${apiVersion}/namespaces/${this.namespace}/${plural}`;
  }

  async play({ kind, name, about = name, subresource, method, patch, query, body }) {
    const known = this.#known.get(`${kind}/${about}`) ?? { uid: "none", version: "1", stale: "1" };
    const text =
      method === "GET" ? undefined : JSON.stringify(body).replace(/\$(uid|version|stale)/g, (_, field) => known[field]);
    const search = new URLSearchParams(JSON.parse(JSON.stringify(query)));
    const path = `${[this.path(kind), name, subresource].filter(Boolean).join("/")}?${search}`;
    const reply = await raw(
      this.client,
      method,
      path,
      text,
      method === "PATCH" ? { "content-type": PATCH_TYPES[patch] } : {},
    );
    const { uid, resourceVersion: version } = reply.body.metadata ?? {};
    if (uid && version && !query.dryRun && version !== known.version) {
      this.#known.set(`${kind}/${about}`, { uid, version, stale: known.version });
    }
    if (reply.code < 300) return { code: reply.code, body: this.comparable(reply.body) };
    // Messages are each server's own. What a program reads of a refusal must agree.
    const { reason, details } = reply.body;
    return {
      code: reply.code,
      reason,
      conflicts: reply.code === 409 ? details?.causes?.map(({ field }) => field).sort() : undefined,
    };
  }

  /** Everything that a watch from the start would have seen. */
  async history(kind, labelSelector) {
    const query = new URLSearchParams({ watch: "1", resourceVersion: this.start, timeoutSeconds: "1", labelSelector });
    const { body } = await raw(this.client, "GET", `${this.path(kind)}?${query}`);
    return body
      .split("\n")
      .filter(Boolean)
      .map((line) => JSON.parse(line));
  }

  comparable(body) {
    const alias = (value) => this.#aliases.get(value) ?? this.#aliases.set(value, `#${this.#aliases.size}`).get(value);
    const byName = (entry) => `${entry.manager} ${entry.operation} ${entry.subresource}`;
    const sorted = JSON.stringify(body, (key, value) => {
      if (/^(clusterIPs?|nodePort|healthCheckNodePort|.*controller-uid)$/.test(key)) return "allocated";
      if (key === "time") return undefined;
      if (key === "managedFields") return value.toSorted((a, b) => byName(a).localeCompare(byName(b)));
      const isMap = value && typeof value === "object" && !Array.isArray(value);
      return isMap ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => a.localeCompare(b))) : value;
    });
    return JSON.parse(sorted, function (key, value) {
      if (key === "uid" || (key === "resourceVersion" && this.uid)) return alias(value);
      if (key === "resourceVersion" || key === "continue") return value ? "some" : undefined;
      return /^\d{4}-.*:\d\dZ$/.test(value) && typeof value === "string" ? "a time" : value;
    });
  }
}

test.concurrent.for(Array.from({ length: SEEDS }, (_, at) => FIRST_SEED + at))(
  "the sandbox and the real server answer the same random requests alike: seed %i",
  async (seed) => {
    const [sandbox, real] = clusters.map((cluster) => new Player(cluster, `seed-${seed}`));
    await Promise.all([sandbox.begin(), real.begin()]);
    const operations = operationsFor(seed, 40);
    for (const [step, operation] of operations.entries()) {
      expect(await sandbox.play(operation), `step ${step}: ${JSON.stringify(operation)}`).toEqual(
        await real.play(operation),
      );
    }
    const watches = [...new Set(operations.map(({ kind }) => kind))].flatMap((kind) =>
      ["", "a=x"].map((labels) => [kind, labels]),
    );
    const [ours, theirs] = [sandbox, real].map((player) =>
      Promise.all(watches.map((watch) => player.history(...watch))),
    );
    await clusters[0].until(ours);
    expect(sandbox.comparable(await ours)).toEqual(real.comparable(await theirs));
  },
);

test.for(CASES.map((steps, at) => ({ kind: steps[0], steps, at })))(
  "and this $kind, case $at",
  async ({ steps: [kind, first, ...patches], at }) => {
    const [sandbox, real] = clusters.map((cluster) => new Player(cluster, `case-${at}`));
    await Promise.all([sandbox.begin(), real.begin()]);
    const create = { method: "POST", about: "a", body: { ...first, metadata: { name: "a", ...first.metadata } } };
    const changes = patches.map((body) => ({
      method: "PATCH",
      name: "a",
      patch: "merge",
      subresource: body.status && "status",
      body,
    }));
    for (const step of [create, ...changes]) {
      const [ours, theirs] = await Promise.all(
        [sandbox, real].map((player) => player.play({ kind, query: {}, ...step })),
      );
      for (const answer of [ours, theirs]) delete answer.body?.metadata.managedFields;
      expect(ours, JSON.stringify(step.body)).toEqual(theirs);
    }
  },
);
