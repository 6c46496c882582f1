/** One namespace's heaviest autoscalers, beside an ordinary one in another namespace that must keep its period. */
import { setTimeout as sleep } from "node:timers/promises";
import { type Client, Deployment, HorizontalPodAutoscaler, type Kind, Namespace, Pod } from "trimtab";
import { Autoscaler } from "trimtab/controllers";
import { type MetricsApi, metricsApi, serveOnPlane } from "../../test/support/metrics-api.ts";
import { inParallel } from "../fixtures.ts";
import { define, patient, until } from "../plane.ts";
import type { LimitCase } from "./play.ts";

const TENANT = "tenant";
/** The neighbour's period is 1 s. A wait for one silent metric's worker would take 10 s. */
const LONGEST_GAP_MS = 5000;
const OwnKind = Autoscaler as unknown as typeof HorizontalPodAutoscaler;

const range = <T>(count: number, make: (at: number) => T): T[] => Array.from({ length: count }, (_, at) => make(at));
const container = (name: string) => ({ name, image: "i", resources: { requests: { cpu: "1" } } });
const cpuAt = (averageUtilization: number) => ({
  type: "Resource",
  resource: { name: "cpu", target: { type: "Utilization", averageUtilization } },
});
const external = (name: string, selector?: object) => ({
  type: "External",
  external: { metric: { name, selector }, target: { type: "AverageValue", averageValue: "1" } },
});
const policies = (count: number) => {
  const rules = {
    stabilizationWindowSeconds: 3600,
    policies: range(count, (at) => ({ type: "Percent", value: at + 1, periodSeconds: 1800 })),
  };
  return { scaleUp: rules, scaleDown: rules };
};
const oneOf = (count: number, first = "v") => ({
  matchExpressions: [{ key: "app", operator: "In", values: [first, ...range(count - 1, (at) => `v${at}`)] }],
});

/** Makes the objects of one namespace. */
class Tenant {
  readonly #client: Client;
  readonly #api: MetricsApi;
  readonly #namespace: string;

  constructor(client: Client, api: MetricsApi, namespace: string) {
    this.#client = client;
    this.#api = api;
    this.#namespace = namespace;
  }

  async deployment(name: string, selector: object = { matchLabels: { app: name } }): Promise<void> {
    const template = { metadata: { labels: { app: name } }, spec: { containers: [container("main")] } };
    await this.#client.create(Deployment, { metadata: this.#named(name), spec: { selector, template } });
  }

  /** A running pod of the app, with a sample. */
  async pod(app: string, name: string, spec: object = {}, labels: object = {}): Promise<void> {
    const metadata = { ...this.#named(name), labels: { app, ...labels } };
    const pod = await this.#client.create(Pod.select({}), {
      metadata,
      spec: { containers: [container("main")], ...spec },
    });
    const status = {
      phase: "Running" as const,
      startTime: "2020-01-01T00:00:00Z",
      conditions: [{ type: "Ready", status: "True" }],
    };
    await this.#client.patch(Pod.select({}), pod, { merge: { status } }, { subresource: "status" });
    this.#api.usage[app] ??= {};
    this.#api.usage[app][name] = { main: { cpu: "500m" } };
  }

  /** It is synced each second. */
  async scaler(kind: Kind<HorizontalPodAutoscaler>, name: string, spec: object, target = name): Promise<void> {
    const scaleTargetRef = { apiVersion: "apps/v1", kind: "Deployment", name: target };
    await this.#client.create(kind.select({}), {
      metadata: { ...this.#named(name), annotations: { "trimtab.dev/sync-period": "1s" } },
      spec: { scaleTargetRef, maxReplicas: 1, ...(kind === OwnKind && { syncPeriod: "1s" }), ...spec },
    });
  }

  /** Half are HPAs and half are Autoscalers, each with a Deployment of its own. */
  scalers(count: number, spec: object, selectorOf?: (name: string) => object): Promise<void> {
    return inParallel(count, 4, async (at) => {
      await this.deployment(`a${at}`, selectorOf?.(`a${at}`));
      await this.scaler(at % 2 ? OwnKind : HorizontalPodAutoscaler, `a${at}`, spec);
    });
  }

  #named(name: string): { name: string; namespace: string } {
    return { name, namespace: this.#namespace };
  }
}

/** Resolves when each of the tenant's autoscalers has a condition whose reason and message match. */
async function allSay(client: Client, words: RegExp): Promise<void> {
  const fields = { status: { conditions: true } } as const;
  const views = [HorizontalPodAutoscaler, OwnKind].map((kind) => kind.select(fields).where({ namespace: TENANT }));
  const giveUpAt = performance.now() + 300_000;
  await until(async () => {
    const scalers = (await Promise.all(views.map((view) => client.list(view)))).flatMap(({ items }) => items);
    const other = scalers.find(
      ({ status }) => !status?.conditions?.some((it) => words.test(`${it.reason}: ${it.message}`)),
    );
    if (other && performance.now() > giveUpAt) throw new Error(`expected ${words}, and got ${JSON.stringify(other)}`);
    return !other;
  }, 3000);
}

/** `words` is what each of the tenant's autoscalers must come to say. */
function beside(name: string, words: RegExp, make: (tenant: Tenant, api: MetricsApi) => Promise<unknown>): LimitCase {
  const api = metricsApi();
  let stop = (): void => {};
  return {
    name,
    flags: ["--controllers=horizontal-pod-autoscaler-controller"],
    async prepare(plane) {
      const client = patient(plane.client);
      stop = await serveOnPlane(client, api);
      await define(client, Autoscaler);
      await client.create(Namespace, { metadata: { name: TENANT } });
      Object.assign(api.values, { neighbour: ["1"], load: ["1"] });
      const neighbour = new Tenant(client, api, "default");
      await neighbour.deployment("neighbour");
      await neighbour.scaler(HorizontalPodAutoscaler, "neighbour", { metrics: [external("neighbour")] });
    },
    async load({ plane }) {
      try {
        await make(new Tenant(patient(plane.client), api, TENANT), api);
        await allSay(patient(plane.client), words);
        await sleep(10_000);
        const times = [...api.asked.filter(({ url }) => url.endsWith("/neighbour")).map(({ at }) => at), Date.now()];
        const gap =
          times.length > 1 ? Math.max(...times.slice(1).map((at, index) => at - (times[index] as number))) : Infinity;
        console.error(`  ${name}: the neighbour's syncs were at most ${(gap / 1000).toFixed(1)} s apart`);
        if (gap > LONGEST_GAP_MS) {
          console.error(`  MISSED: the goal is ${LONGEST_GAP_MS / 1000} s`);
          process.exitCode = 1;
        }
      } finally {
        stop();
      }
    },
  };
}

const SERVED = /^ValidMetricFound/;

/** Twenty autoscalers of CPU, each over one such pod. */
const overPods = (spec: object, labels?: object) => async (tenant: Tenant) => {
  await inParallel(20, 2, (at) => tenant.pod(`a${at}`, `p${at}`, spec, labels));
  await tenant.scalers(20, { metrics: [cpuAt(50)] });
};

export const autoscalerLimits: LimitCase[] = [
  beside(
    "20 autoscalers, each over a pod of 12,000 sidecars",
    SERVED,
    overPods({
      resources: { requests: { cpu: "100" } },
      initContainers: range(12_000, (at) => ({ name: `s${at}`, image: "i", restartPolicy: "Always" })),
    }),
  ),
  beside(
    "20 autoscalers, each over a pod of 50,000 labels",
    SERVED,
    overPods({}, Object.fromEntries(range(50_000, (at) => [`l${at}`, ""]))),
  ),
  beside("20 autoscalers of 100 metrics, 64 policies and 60 KiB", SERVED, (tenant) =>
    tenant.scalers(20, { metrics: range(100, () => external("load", oneOf(60))), behavior: policies(32) }),
  ),
  beside("20 autoscalers of 10,000 metrics, refused", /^InvalidSpec: spec.metrics/, (tenant) =>
    tenant.scalers(20, { metrics: range(10_000, () => external("load")) }),
  ),
  beside("20 autoscalers of 20,000 policies, refused", /^InvalidSpec: spec.behavior/, (tenant) =>
    tenant.scalers(20, { behavior: policies(10_000) }),
  ),
  beside("20 autoscalers with a metric's selector of 100,000 values, refused", /^InvalidSpec: spec: /, (tenant) =>
    tenant.scalers(20, { metrics: [external("load", oneOf(100_000))] }),
  ),
  beside("20 targets with a selector of 100,000 values, refused", /^FailedGetScale.*limit/, (tenant) =>
    tenant.scalers(20, {}, (name) => oneOf(100_000, name)),
  ),
  beside(
    "One autoscaler of 100 metrics over 5,000 pods, and 300 over the same 1,000",
    /^(Valid|Ambiguous)/,
    async (tenant) => {
      await inParallel(6000, 8, (at) => tenant.pod(at < 5000 ? "large" : "shared", `p${at}`));
      await Promise.all([tenant.deployment("large"), tenant.deployment("shared")]);
      await tenant.scaler(OwnKind, "large", { metrics: range(100, (at) => cpuAt(at + 1)) });
      await inParallel(300, 8, (at) => tenant.scaler(HorizontalPodAutoscaler, `a${at}`, {}, "shared"));
    },
  ),
  beside("100 autoscalers whose metric has 8,000 series, or 1 MB", SERVED, (tenant, api) => {
    api.values.load = range(8000, () => "1");
    return tenant.scalers(100, { metrics: [external("load")] });
  }),
  beside("4 autoscalers whose metric has 200,000 series, refused", /reply is longer/, (tenant, api) => {
    api.values.load = range(200_000, () => "1");
    return tenant.scalers(4, { metrics: [external("load")] });
  }),
  beside("300 autoscalers whose metric is silent", /no answer|past its limit/, (tenant, api) => {
    api.latencyOf = (path) => (path.includes(`/${TENANT}/`) ? 3_600_000 : 0);
    return tenant.scalers(300, { metrics: [external("load")] });
  }),
];
