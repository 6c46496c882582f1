import { once } from "node:events";
import { createServer } from "node:https";
import type { AddressInfo } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { generate } from "selfsigned";
import { type Client, defineKind, formatTime, Service } from "trimtab";
import type { TestCluster } from "trimtab/testing";

const VERSIONS: Record<string, string> = {
  "metrics.k8s.io": "v1beta1",
  "custom.metrics.k8s.io": "v1beta2",
  "external.metrics.k8s.io": "v1beta1",
};

export interface MetricsApi {
  /** By a pod's `app` label: each pod's containers, and what they use. */
  usage: Record<string, Record<string, Record<string, Record<string, string>>>>;
  /** By metric: a Pods metric's values by pod, and any other's as a list. */
  values: Record<string, object>;
  asked: { url: string; at: number }[];
  latency: number;
  latencyOf?(path: string): number;
  /** Undefined is a 404. */
  answer(url: string): Record<string, unknown> | undefined;
}

/** The three metrics APIs. */
export function metricsApi(now = Date.now): MetricsApi {
  const api: MetricsApi = { usage: {}, values: {}, asked: [], latency: 0, answer: () => undefined };
  api.answer = (url) => {
    const { pathname, searchParams } = new URL(url, "https://metrics");
    const [, , group = "", version, , , ...rest] = pathname.split("/").map(decodeURIComponent);
    const apiVersion = `${group}/${version}`;
    const timestamp = formatTime(now());
    if (!Object.hasOwn(VERSIONS, group)) return undefined;
    if (!version) return { kind: "APIGroup", name: group, versions: [{ version: VERSIONS[group] }] };
    if (rest.length === 0)
      return {
        kind: "APIResourceList",
        apiVersion: "v1",
        groupVersion: apiVersion,
        resources: [{ name: "pods", kind: "PodMetrics", namespaced: true, verbs: ["get", "list"] }],
      };
    api.asked.push({ url, at: now() });
    if (group === "metrics.k8s.io") {
      const items = Object.entries(api.usage[searchParams.get("labelSelector")?.split("=")[1] ?? ""] ?? {}).map(
        ([name, used]) => {
          const containers = Object.entries(used).map(([name, usage]) => ({ name, usage }));
          return { metadata: { name }, timestamp, window: "15s", containers };
        },
      );
      return { kind: "PodMetricsList", apiVersion, metadata: {}, items };
    }
    const metric = rest.at(-1) ?? "";
    const items = Object.entries(api.values[metric] ?? {}).map(([name, value]) => ({
      describedObject: { name },
      metric: { name: metric },
      metricName: metric,
      timestamp,
      value,
    }));
    const kind = group.startsWith("custom") ? "MetricValueList" : "ExternalMetricValueList";
    return api.values[metric] && { kind, apiVersion, metadata: {}, items };
  };
  return api;
}

const NOT_FOUND = { kind: "Status", apiVersion: "v1", code: 404, reason: "NotFound", message: "no such metric" };

/** Has a sandbox answer for it, in virtual time. */
export function serveInSandbox({ client, clock }: TestCluster, api: MetricsApi): void {
  const { transport } = client.connection;
  const send = transport.send.bind(transport);
  transport.send = async (request) => {
    if (!/^\/apis\/[a-z.]*metrics\.k8s\.io/.test(request.path)) return send(request);
    const answer = api.answer(request.path);
    const latency = api.latencyOf?.(request.path) ?? api.latency;
    if (latency > 0) {
      await new Promise<void>((resolve, reject) => {
        clock.after(latency, resolve);
        request.signal.addEventListener("abort", () => reject(request.signal.reason));
      });
    }
    async function* body() {
      yield Buffer.from(JSON.stringify(answer ?? NOT_FOUND));
    }
    return { status: answer ? 200 : 404, headers: { "content-type": "application/json" }, body: body() };
  };
}

const APIService = defineKind({
  apiVersion: "apiregistration.k8s.io/v1",
  kind: "APIService",
  plural: "apiservices",
  namespaced: false,
});

/** Serves it on loopback, behind a real API server. Gives a function that stops it. */
export async function serveOnPlane(client: Client, api: MetricsApi): Promise<() => void> {
  const { cert, private: key } = await generate([{ name: "commonName", value: "metrics" }], {
    keyType: "ec",
    algorithm: "sha256",
  });
  const server = createServer({ cert, key }, async ({ url = "" }, response) => {
    const answer = api.answer(url);
    if (answer?.items) await sleep(api.latencyOf?.(url) ?? api.latency, undefined, { ref: false });
    response
      .writeHead(answer ? 200 : 404, { "content-type": "application/json" })
      .end(JSON.stringify(answer ?? NOT_FOUND));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  await client.create(Service, {
    metadata: { name: "metrics" },
    spec: { type: "ExternalName", externalName: "127.0.0.1" },
  });
  for (const [group, version] of Object.entries(VERSIONS)) {
    const service = { namespace: "default", name: "metrics", port: (server.address() as AddressInfo).port };
    const spec = {
      group,
      version,
      service,
      insecureSkipTLSVerify: true,
      groupPriorityMinimum: 100,
      versionPriority: 100,
    };
    await client.create(APIService, { metadata: { name: `${version}.${group}` }, spec });
  }
  const isServed = async () =>
    (await client.discover()).resources.filter(({ group }) => Object.hasOwn(VERSIONS, group)).length === 3;
  while (!(await isServed())) await sleep(100);
  return () => server.close().closeAllConnections();
}
