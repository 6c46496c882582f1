import { writeFileSync } from "node:fs";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { stringify } from "yaml";
import { eksStandIn, merged } from "../../test/support/eks-stand-in.ts";
import { folderWith } from "../../test/support/helpers.ts";
import { apply } from "./apply.ts";
import { check } from "./check.ts";
import { readClusterConfig } from "./cluster-config.ts";
import { tiersOf } from "./limits.ts";
import { plan } from "./plan.ts";
import { Eks } from "./service.ts";
import { propertiesOf, Template } from "./template.ts";

const HEAD = {
  apiVersion: "eksctl.io/v1alpha5",
  kind: "ClusterConfig",
  metadata: { name: "prod", region: "us-west-2" },
};
const at = (path, value) => path.split(".").reduceRight((inner, key) => ({ [key]: inner }), value);
const all = (...blocks) => blocks.reduce(merged, {});

const SCORING = "kubeSchedulerConfig.nodeResourcesFit.scoringStrategy";
const tier = (name) => at("controlPlaneScalingConfig.tier", name);
const ttl = (value) => at("kubeApiServerConfig.eventTtl", value);
const port = (end, value) => at(`kubeApiServerConfig.serviceNodePortRange.${end}`, value);
const period = (value) =>
  at("kubeControllerManagerConfig.horizontalPodAutoscalerControllerConfig.horizontalPodAutoscalerSyncPeriod", value);
const threshold = (value) => at("kubeControllerManagerConfig.podGcControllerConfig.terminatedPodGcThreshold", value);

const read = (content) =>
  readClusterConfig(
    folderWith({ "c.yaml": typeof content === "string" ? content : stringify({ ...HEAD, ...content }) })("c.yaml"),
  );
const offline = (config, existing = {}) => check(config, { tiers: tiersOf(), existing, version: config.version });

async function faultsOf(content) {
  const config = await read(content);
  return Promise.resolve()
    .then(() => offline(config) && [])
    .catch(({ faults }) => faults.map((it) => it.replace(/^.*c\.yaml/, "")));
}

/** The real SDK on a stand-in, with a clock that skips each wait. */
async function connected(start) {
  const server = await eksStandIn(start);
  let now = 0;
  const clock = {
    elapsed: () => now,
    after(delay, act) {
      now += delay;
      setImmediate(act);
      return { cancel() {} };
    },
  };
  for (const [name, value] of Object.entries({ ...server.env, AWS_PROFILE: undefined })) vi.stubEnv(name, value);
  const eks = new Eks("prod", { region: "us-west-2" }, clock);
  onTestFinished(() => void [eks.close(), vi.unstubAllEnvs()]);
  const lines = [];
  async function prepare(content, reset = false) {
    const { version, values } = await eks.cluster();
    const checked = check(content.faults ? content : await read(content), {
      tiers: await eks.tiers(version),
      existing: values,
      version,
    });
    return { ...plan(checked, values, reset), callsFrom: (live) => plan(checked, live, reset).calls };
  }
  async function update(...args) {
    const { calls, callsFrom } = await prepare(...args);
    return apply(calls, {
      eks,
      callsFrom,
      timeout: 600_000,
      progress: (line) => lines.push(line),
      clock,
      random: Math.random,
    });
  }
  return { server, prepare, update, lines };
}

test("every subset of the fields sends those and no others, on create and on update", { tags: "long" }, async () => {
  const resources = [{ name: "cpu", weight: 2 }];
  const fields = [
    tier("tier-16xl"),
    ttl("30m"),
    port("minPort", 20000),
    port("maxPort", 31500),
    at(`${SCORING}.type`, "MostAllocated"),
    at(`${SCORING}.resources`, resources),
    period("12s"),
    threshold(11000),
  ];
  const before = all(
    tier("tier-xl"),
    ttl("45m"),
    port("minPort", 29000),
    port("maxPort", 31000),
    period("10s"),
    threshold(12000),
  );
  const { server, update } = await connected();
  const file = folderWith()("c.yaml");
  for (let subset = 0; subset < 2 ** fields.length; subset++) {
    const chosen = fields.filter((_, index) => subset & (1 << index));
    writeFileSync(file, stringify({ ...HEAD, ...all(...chosen) }));
    const config = await readClusterConfig(file);
    const { config: initial } = server.reset(before);
    await update(config);
    const ports = subset & 0b1100 ? [port("minPort", 29000), port("maxPort", 31000)] : [];
    const components = all(...ports, ...chosen.filter((it) => it !== fields[0]));
    expect([server.sent, server.config]).toEqual([
      [...(subset & 1 ? [fields[0]] : []), ...(subset > 1 ? [components] : [])],
      all(initial, ...chosen),
    ]);

    const tiers = tiersOf({ controlPlaneScalingTiers: [{ tierName: "tier-xl" }, { tierName: "tier-16xl" }] });
    const capitals = JSON.stringify(all(...chosen)).replace(
      /"(\w)(\w*)":/g,
      (_, first, rest) => `"${first.toUpperCase()}${rest}":`,
    );
    expect(propertiesOf(check(config, { tiers, existing: { tier: "tier-xl" } }))).toEqual(JSON.parse(capitals));
  }
});

describe("checking", () => {
  test("goes by the live limits of the cluster's tier, and names one that would allow the value", async () => {
    const { prepare, server } = await connected();
    await expect(prepare(threshold(12000))).rejects.toThrow(
      "got 12000, expected only 12500 on tier standard. Tier tier-xl allows it",
    );
    await expect(prepare(period("10s"))).rejects.toThrow("expected only 15s on tier standard");
    server.reset(tier("tier-xl"));
    expect((await prepare(all(threshold(12000), ttl("1h")))).calls).toEqual([{ threshold: 12000 }]);
    await expect(prepare(threshold(9999))).rejects.toThrow(
      "expected 10000 to 12500 on tier tier-xl. Tier tier-16xl allows it",
    );
    await expect(prepare(ttl("2h"))).rejects.toThrow("got 2h, expected 10m to 60m");
    await expect(prepare(port("maxPort", 20000))).rejects.toThrow("from 30000 down to 20000");
    server.version = "1.30";
    await expect(prepare(ttl("30m"))).rejects.toThrow("need 1.31 or later");
  });

  test("lists every fault with its line, and says how Trimtab gives what EKS cannot", async () => {
    const text = `${stringify(HEAD)}kubeAPIServerConfig:
  eventTTL: 1h30m
  eventTtl: 30m
  serviceNodePortRange: { minPort: 4294997296, maxPrt: 1 }
kubeSchedulerConfig: { nodeResourcesFit: { scoringStrategy: { type: Balanced, resources: [{ name: gpu }, { name: cpu, weight: 0 }] } } }
kubeControllerManagerConfig:
  podGCControllerConfig: { terminatedPodGCThreshold: 500 }
  horizontalPodAutoscalerControllerConfig: { horizontalPodAutoscalerSyncPeriod: 5s }
kubeControlerManagerConfig: {}
kubernetesNetworkConfig: {}
`;
    expect(await faultsOf(text)).toEqual(
      [
        /^:7: kubeAPIServerConfig.eventTTL: got "1h30m", expected a whole number and one/,
        /eventTtl: it is given twice/,
        /^:9: .*maxPrt: unknown key. Did you mean maxPort/,
        /^:14: kubeControlerManagerConfig: unknown key. Did you mean kubeControllerManagerConfig/,
        /minPort: got 4294997296, expected 10260 to 32767/,
        /type: got Balanced, expected one of LeastAllocated, MostAllocated/,
        /resources: got gpu, expected one of cpu/,
        /resources: got weight 0 for cpu, expected 1 to 100/,
        /^:13: .*got 5s.*--autoscaler-kinds=Autoscaler --horizontal-pod-autoscaler-sync-period=5s$/,
        /^:12: .*got 500.*--controllers=pod-garbage-collector-controller --terminated-pod-gc-threshold=500$/,
        /minPort must not be above maxPort/,
      ].map((it) => expect.stringMatching(it)),
    );
  });

  test("reads a file the same however it was saved, and refuses two clusters", async () => {
    const content = {
      ...HEAD,
      metadata: { ...HEAD.metadata, version: "1.40" },
      ...all(tier("tier-xl"), threshold(11000)),
    };
    const clean = stringify(content);
    const variants = [
      clean.replace('"1.40"', "1.40"),
      `\ufeff${clean.replaceAll("\n", "\r\n")}`,
      `---\n---\nkind: Other\n---\n${clean}---\n`,
      clean
        .replace("11000", '"11000"')
        .replace("podGc", "podGC")
        .replace("PodGc", "PodGC")
        .replace("tier-xl", "Tier-XL"),
      JSON.stringify(content, null, "\t"),
      `${clean}kubeAPIServerConfig: { eventTTL: , serviceNodePortRange: {} }\n`,
    ];
    for (const text of variants) {
      const config = await read(text);
      expect([config.version, propertiesOf(offline(config))]).toEqual([
        "1.40",
        {
          ControlPlaneScalingConfig: { Tier: "tier-xl" },
          KubeControllerManagerConfig: { PodGcControllerConfig: { TerminatedPodGcThreshold: 11000 } },
        },
      ]);
    }
    await expect(read(`${clean}---\n${clean}`)).rejects.toThrow("a second ClusterConfig");
  });

  test("leaves out the default of what the standard tier fixes", async () => {
    expect(propertiesOf(offline(await read(all(threshold(12500), period("15s")))))).toEqual({});
  });
});

describe("updating", () => {
  test("raises the tier first, and lowers it last, once what it allowed is put back", async () => {
    const { server, update } = await connected();
    expect(await update(all(tier("tier-xl"), period("10s"), ttl("30m")))).toEqual(["u1", "u2"]);
    await update(tier("standard"));
    expect(server.sent).toEqual([tier("tier-xl"), all(ttl("30m"), period("10s")), period("15s"), tier("standard")]);
  });

  test("sends nothing for equal values, shows what the file leaves alone, and resets that only if asked", async () => {
    const { server, prepare, update } = await connected(all(tier("tier-xl"), period("10s")));
    const same = all(
      ttl("1h"),
      at(`${SCORING}.resources`, [{ name: "memory" }, { name: "cpu", weight: 1 }]),
      at("kubeApiServerConfig.serviceNodePortRange", {}),
    );
    expect([await update(same), (await prepare(same)).unmanaged]).toEqual([[], { syncPeriod: "10s" }]);
    await update(same, true);
    expect(server.sent).toEqual([period("15s")]);
  });

  test("rides out throttling, errors and a lost reply with one token, and waits for another's update", async () => {
    const { server, update, lines } = await connected();
    const refused = (on, ...statuses) => statuses.map((status) => ({ on, status }));
    server.next = [
      ...refused("clusters", 429),
      ...refused("update-config", 409, 409, 429, 500),
      { on: "update-config", isReplyLost: true },
      ...refused("updates", ...Array(9).fill(503)),
    ];
    expect(await update(ttl("30m"))).toEqual(["u1"]);
    expect([server.sent, server.tokens.length, new Set(server.tokens.slice(2)).size, server.next]).toEqual([
      [ttl("30m")],
      6,
      1,
      [],
    ]);
    expect(lines[0]).toContain("another update is in the way");
  });

  test("plans again after another's update, and sends nothing that was not agreed", async () => {
    const { server, update } = await connected();
    const overtaken = (change) => [{ on: "update-config", status: 409, meanwhile: () => server.reset(change) }];
    server.next = overtaken(ttl("30m"));
    expect(await update(ttl("30m"))).toEqual([]);
    server.next = overtaken(port("maxPort", 31000));
    await expect(update(port("minPort", 20000))).rejects.toThrow("has changed since the plan was made");
    expect(server.sent).toEqual([]);
  });

  test("stops at a failed update with each of its errors, at a refusal, and at the timeout with the id", async () => {
    const { server, update } = await connected();
    server.outcome = {
      status: "Failed",
      errors: [
        { errorCode: "A", errorMessage: "first", resourceIds: ["r"] },
        { errorCode: "B", errorMessage: "second" },
      ],
    };
    await expect(update(all(tier("tier-xl"), period("10s")))).rejects.toThrow(
      "update u1 has failed\n  A: first r\n  B: second",
    );
    server.next = [{ on: "update-config", status: 400, type: "InvalidRequestException" }];
    await expect(update(ttl("30m"))).rejects.toThrow("InvalidRequestException, HTTP 400");
    server.polls = Infinity;
    await expect(update(ttl("30m"))).rejects.toThrow("gave up after the 10m of --timeout: update u2 is in progress");
    expect(server.tokens).toHaveLength(3);
  });
});

describe("merging into a template", () => {
  const YAML = `# Ours
Resources:
  ControlPlane:
    Type: AWS::EKS::Cluster
    Properties:
      Version: 1.30
      RoleArn: !GetAtt Role.Arn
      Name: !Sub "\${AWS::StackName}"
      ControlPlaneScalingConfig:
        Tier: tier-xl
      KubeControllerManagerConfig:
        HorizontalPodAutoscalerControllerConfig:
          HorizontalPodAutoscalerSyncPeriod: 10s
`;
  async function merge(text, content, resource) {
    const template = await Template.read(folderWith({ t: text })("t"), resource);
    return template.with(offline(await read(content), template.values));
  }

  test("keeps all else as it was typed, the other controller setting too, and goes by its tier", async () => {
    expect(await merge(YAML, threshold(11000))).toBe(
      `${YAML}        PodGcControllerConfig:\n          TerminatedPodGcThreshold: 11000\n`,
    );
    expect(await merge(YAML, {})).toBe(YAML);
  });

  test("keeps JSON as JSON, and asks which cluster is meant", async () => {
    const cluster = { Type: "AWS::EKS::Cluster" };
    const text = JSON.stringify({ Resources: { A: cluster, B: cluster } });
    await expect(merge(text, ttl("30m"))).rejects.toThrow("has A, B");
    expect(JSON.parse(await merge(text, port("minPort", 20000), "B")).Resources).toEqual({
      A: cluster,
      B: { ...cluster, Properties: at("KubeApiServerConfig.ServiceNodePortRange.MinPort", 20000) },
    });
  });

  test("refuses a block that a function stands for, and a tier that its values do not allow", async () => {
    await expect(merge(`${YAML}      KubeApiServerConfig: !If [a, b, c]\n`, ttl("30m"))).rejects.toThrow(
      "KubeApiServerConfig is not a plain map",
    );
    await expect(merge(YAML, tier("standard"))).rejects.toThrow("which the standard tier fixes");
  });
});
