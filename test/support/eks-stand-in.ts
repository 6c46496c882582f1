import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { listen } from "./servers.ts";

const DEFAULTS = {
  controlPlaneScalingConfig: { tier: "standard" },
  kubeApiServerConfig: { eventTtl: "60m", serviceNodePortRange: { minPort: 30000, maxPort: 32767 } },
  kubeSchedulerConfig: {
    nodeResourcesFit: {
      scoringStrategy: {
        type: "LeastAllocated",
        resources: [
          { name: "cpu", weight: 1 },
          { name: "memory", weight: 1 },
        ],
      },
    },
  },
  kubeControllerManagerConfig: {
    horizontalPodAutoscalerControllerConfig: { horizontalPodAutoscalerSyncPeriod: "15s" },
    podGcControllerConfig: { terminatedPodGcThreshold: 12500 },
  },
};

export const isMap = (value) => typeof value === "object" && !Array.isArray(value);

export function merged(base, changes) {
  if (!isMap(changes)) return changes;
  return { ...base, ...Object.fromEntries(Object.entries(changes).map(([key, it]) => [key, merged(base?.[key], it)])) };
}

const hasEmptyBlock = (value) =>
  isMap(value) && (Object.keys(value).length === 0 || Object.values(value).some(hasEmptyBlock));
const thresholdFrom = (min) => ({
  kubeControllerManagerConfig: {
    podGcControllerConfig: { terminatedPodGcThreshold: { defaultValue: 12500, constraints: { min, max: 12500 } } },
  },
});

/** The second entry of a list whose pages have one each. */
const VERSION = {
  clusterVersion: "1.35",
  defaultVersion: true,
  controlPlaneComponentConfig: merged(thresholdFrom(12500), {
    kubeApiServerConfig: { eventTtl: { defaultValue: "60m", constraints: { min: "10m", max: "60m" } } },
    kubeControllerManagerConfig: {
      horizontalPodAutoscalerControllerConfig: {
        horizontalPodAutoscalerSyncPeriod: { defaultValue: "15s", constraints: { min: "10s", max: "15s" } },
      },
    },
  }),
  controlPlaneScalingTiers: [
    { tierName: "tier-xl", controlPlaneComponentConfigOverrides: thresholdFrom(10000) },
    { tierName: "tier-16xl", controlPlaneComponentConfigOverrides: thresholdFrom(5000) },
  ],
};

/** EKS on loopback, with one cluster, `prod`. An update takes `polls` looks, and `next` has refusals to give first. */
export async function eksStandIn(start = {}) {
  const eks = {
    polls: 2,
    next: [],
    version: "1.35",
    reset: (changes) => Object.assign(eks, { config: merged(DEFAULTS, changes), sent: [], tokens: [], updates: [] }),
  };
  const refusal = (status, type, message) => ({ status, type, body: { message } });
  const invalid = (message) => refusal(400, "InvalidParameterException", message);

  function begin({ clientRequestToken, ...changes }) {
    const known = eks.updates.find(({ token }) => token === clientRequestToken);
    const running = eks.updates.find(({ status }) => status === "InProgress");
    const after = merged(eks.config, changes);
    const isStandard = after.controlPlaneScalingConfig.tier === "standard";
    if (known) return { body: { update: known } };
    if (running) return refusal(409, "ResourceInUseException", `update ${running.id} is in progress`);
    if (changes.controlPlaneScalingConfig && Object.keys(changes).length > 1)
      return invalid("one type of update at a time");
    if (hasEmptyBlock(changes) || JSON.stringify(after) === JSON.stringify(eks.config))
      return invalid("no changes needed");
    if (
      isStandard &&
      JSON.stringify(after.kubeControllerManagerConfig) !== JSON.stringify(DEFAULTS.kubeControllerManagerConfig)
    )
      return invalid("that needs a provisioned tier");
    eks.sent.push(changes);
    eks.updates.push({
      id: `u${eks.updates.length + 1}`,
      status: "InProgress",
      token: clientRequestToken,
      after,
      looks: 0,
    });
    return { body: { update: eks.updates.at(-1) } };
  }

  function describe(update) {
    if (update.status === "InProgress" && ++update.looks >= eks.polls) {
      Object.assign(update, eks.outcome ?? { status: "Successful" });
      if (update.status === "Successful") eks.config = update.after;
    }
    return { body: { update } };
  }

  async function answer(request) {
    const { pathname, searchParams } = new URL(request.url, "http://eks");
    const [, kind, name, action, id] = pathname.split("/");
    const body = request.method === "POST" && (await json(request));
    if (body) eks.tokens.push(body.clientRequestToken);
    const planned = eks.next[0]?.on === (action ?? kind) ? eks.next.shift() : undefined;
    planned?.meanwhile?.();
    if (planned?.status) return refusal(planned.status, planned.type ?? "ServerException", "not now");
    if (kind === "cluster-versions") {
      return {
        body: searchParams.has("nextToken")
          ? { clusterVersions: [{ ...VERSION, clusterVersion: eks.version }] }
          : { clusterVersions: [{ clusterVersion: "1.99" }], nextToken: "more" },
      };
    }
    if (name !== "prod") return refusal(404, "ResourceNotFoundException", `No cluster found for name: ${name}`);
    if (action === "updates") return describe(eks.updates.find((it) => it.id === id));
    if (!action) return { body: { cluster: { name, version: eks.version, status: "ACTIVE", ...eks.config } } };
    return planned?.isReplyLost ? begin(body) && undefined : begin(body);
  }

  eks.handle = async (request, response) => {
    const { status = 200, type, body } = (await answer(request)) ?? {};
    if (!body) return void response.destroy();
    response
      .writeHead(status, { "content-type": "application/json", ...(type && { "x-amzn-errortype": type }) })
      .end(JSON.stringify(body));
  };
  const { port } = await listen(createServer(eks.handle));
  eks.env = {
    AWS_ENDPOINT_URL: `http://127.0.0.1:${port}`,
    AWS_ENDPOINT_URL_EKS: `http://127.0.0.1:${port}`,
    AWS_ACCESS_KEY_ID: "made-up",
    AWS_SECRET_ACCESS_KEY: "made-up",
    AWS_EC2_METADATA_DISABLED: "true",
    AWS_CONFIG_FILE: "/dev/null",
    AWS_SHARED_CREDENTIALS_FILE: "/dev/null",
  };
  return eks.reset(start);
}
