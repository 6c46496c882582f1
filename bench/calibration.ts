/** Runs scenarios on real control planes, and predicts each from a snapshot of that cluster. */
import { execFile } from "node:child_process";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";
import { defineKind, formatMicroTime, Lease, NODE_LEASE_NAMESPACE } from "trimtab";
import { type MeasureName, rehearse } from "trimtab/rehearsal";
import { type ControlPlane, startControlPlane } from "trimtab/testing";
import { type InitialState, readInitialState } from "../src/rehearsal/cluster/initial-state.ts";
import type { Environment } from "../src/rehearsal/environment/environment.ts";
import { scheduleOf } from "../src/rehearsal/events/actions.ts";
import { managersFor } from "../src/rehearsal/managers.ts";
import { checkPlan } from "../src/rehearsal/rehearse.ts";
import { readScenario } from "../src/rehearsal/scenario.ts";
import { Simulation } from "../src/rehearsal/simulation.ts";
import { requireBinary } from "../src/testing/binaries.ts";
import { systemClock } from "../src/time/clock.ts";
import { systemRandom } from "../src/time/random.ts";
import { printTable } from "./report.ts";

const WORKLOAD_CONTROLLERS = "deployment,replicaset,statefulset,job,disruption,garbagecollector";

interface Trial {
  name: string;
  scenario: { duration: string; cluster: object; settings?: object; events: object[] };
  measures: MeasureName[];
  /** The flags of a real kube-controller-manager that takes Trimtab's place. */
  kcm?: string[];
}

const timing = { podStart: "2s", podStop: "1s" };
const outage = {
  scenario: {
    duration: "65s",
    cluster: { ...timing, nodes: 15, workloads: [{ name: "web", replicas: 60, copies: 5, tolerate: "15s" }] },
    settings: { nodeLifecycle: { nodeMonitorGracePeriod: "20s", nodeEvictionRate: 0.25 } },
    events: [{ fail: { zone: "b" } }],
  },
  measures: ["trafficStopped", "firstEviction", "lastEviction", "wholeAgain"],
} satisfies Partial<Trial>;

const TRIALS: Trial[] = [
  { name: "zone outage", ...outage },
  {
    name: "job flood",
    scenario: {
      duration: "65s",
      cluster: { ...timing, nodes: 6 },
      settings: { podGC: { terminatedPodGCThreshold: 30 } },
      events: [{ jobs: { count: 150, runFor: "5s", over: "5s" } }],
    },
    measures: ["jobsDone", "lastCollected"],
  },
  {
    name: "drain",
    scenario: {
      duration: "65s",
      cluster: {
        ...timing,
        nodes: 6,
        workloads: [
          { name: "web", replicas: 30, maxUnavailable: 2 },
          { name: "db", kind: "StatefulSet", replicas: 3, maxUnavailable: 1 },
        ],
      },
      events: [{ drain: { zone: "a" } }],
    },
    measures: ["lastEviction", "drained", "wholeAgain"],
  },
  {
    name: "zone outage under KCM",
    ...outage,
    kcm: [
      "--controllers=nodelifecycle,taint-eviction-controller",
      "--node-monitor-grace-period=20s",
      "--node-eviction-rate=0.25",
    ],
  },
];

/** The built-in scenario, with every default. It takes ten minutes. */
const LONG_TRIAL: Trial = {
  name: "`zone-outage` under KCM",
  scenario: {
    duration: "10m",
    cluster: { nodes: 60, workloads: [{ name: "web", replicas: 60, copies: 15 }] },
    events: [{ fail: { zone: "b" } }],
  },
  measures: outage.measures,
  kcm: ["--controllers=nodelifecycle,taint-eviction-controller"],
};

export interface Comparison {
  trial: string;
  measure: MeasureName;
  real: number | null;
  predicted: number | null;
  /** The larger of 10% and 2 s or, against KCM, its monitor period. */
  allowed: number;
}

/** The trials mostly wait, so they all run at once. The predictions come last, because they hold the event loop. */
export async function compareWithReal(trials = TRIALS): Promise<Comparison[]> {
  const planes: ControlPlane[] = [];
  try {
    const settingUp = [];
    for (const trial of trials) {
      const plane = await startControlPlane({
        controllerManager: [`--controllers=${WORKLOAD_CONTROLLERS}`],
        scheduler: true,
        apiServerFlags: ["--disable-admission-plugins=TaintNodesByCondition"],
      });
      planes.push(plane);
      settingUp.push(setUp(trial, plane));
    }
    const ready = await Promise.all(settingUp);
    const outcomes = await Promise.all(ready.map(({ run }) => run()));
    const comparisons: Comparison[] = [];
    for (const [at, { name: trial, scenario, measures, kcm }] of trials.entries()) {
      const cluster = { ...scenario.cluster, nodes: 0, workloads: [], from: [ready[at]?.snapshot] };
      const { runs } = await rehearse({ ...scenario, cluster }, { runs: [{ preset: kcm && "kcm" }] });
      for (const measure of measures) {
        const [real = null, predicted = null] = [outcomes[at], runs[0]].map((it) => it?.measures[measure]);
        comparisons.push({ trial, measure, real, predicted, allowed: Math.max((real ?? 0) / 10, kcm ? 5000 : 2000) });
      }
    }
    return comparisons;
  } finally {
    await Promise.all(planes.map((plane) => plane.stop()));
  }
}

async function setUp({ scenario: source, kcm }: Trial, plane: ControlPlane) {
  const scenario = await readScenario(source);
  const initial = await readInitialState(scenario);
  await populate(plane, initial);
  const simulation = await Simulation.prepare(realEnvironment(plane), scenario, initial);
  const get = [
    "get",
    "nodes,pods,deploy,rs,sts,hpa,pdb",
    "-A",
    "-o",
    "yaml",
    `--kubeconfig=${plane.kubeconfig}`,
    `--cache-dir=${plane.folder}`,
  ];
  const snapshot = join(plane.folder, "snapshot.yaml");
  await writeFile(snapshot, (await promisify(execFile)(requireBinary("kubectl"), get, { maxBuffer: 2 ** 26 })).stdout);
  const builtIn = kcm ? [] : await managersFor(checkPlan({}, scenario).values, "trimtab");
  return {
    snapshot,
    run() {
      if (kcm) plane.startControllerManager(kcm);
      return simulation.run({ builtIn, cap: scenario.cluster.controllerManager }, scheduleOf(scenario, initial));
    },
  };
}

async function populate({ client }: ControlPlane, { manifests }: InitialState): Promise<void> {
  const { resources } = await client.discover();
  for (const manifest of manifests) {
    const resource = resources.find(
      ({ kind, apiVersion }) => kind === manifest.kind && apiVersion === manifest.apiVersion,
    );
    if (resource) await client.create(defineKind(resource), manifest);
  }
}

function realEnvironment({ client }: ControlPlane): Environment {
  return {
    transport: client.connection.transport,
    clock: systemClock,
    random: systemRandom,
    addControlPlane: async () => {},
    applyLimits() {},
    setCpuUsage() {},
    setSpeed() {
      throw new Error("a real API server has a speed of its own");
    },
    renewLease(name) {
      const spec = { renewTime: formatMicroTime(systemClock.now()) };
      void client.with({ urgent: true }).patch(Lease, { namespace: NODE_LEASE_NAMESPACE, name }, { merge: { spec } });
    },
  };
}

export const calibration = (): Promise<void> => printComparisons(TRIALS);
export const longCalibration = (): Promise<void> => printComparisons([LONG_TRIAL]);

async function printComparisons(trials: Trial[]): Promise<void> {
  const seconds = (time: number | null): string => (time === null ? "never" : (time / 1000).toFixed(1));
  printTable(
    "Predictions beside a real control plane",
    ["Scenario", "Measure", "Real, s", "Predicted, s", "Allowed, s"],
    (await compareWithReal(trials)).map(({ trial, measure, real, predicted, allowed }) => [
      trial,
      `\`${measure}\``,
      ...[real, predicted, allowed].map(seconds),
    ]),
  );
}
