import { InputError, type ManagerOptions, parseSettings } from "../index.ts";
import { keyOfSetting } from "../settings/declare.ts";
import { parseLayers } from "../settings/load.ts";
import { oneOf } from "../settings/values.ts";
import type { Setup } from "../testing/internal.ts";
import { nodesOf, readInitialState } from "./cluster/initial-state.ts";
import { sandboxEnvironment } from "./environment/sandbox.ts";
import { scheduleOf } from "./events/actions.ts";
import { zoneOf } from "./events/targets.ts";
import { managersFor } from "./managers.ts";
import { type Expectations, type MeasureName, missedBy } from "./measures.ts";
import { readScenario, type Scenario, type ScenarioSource, seedType } from "./scenario.ts";
import { KCM_SETTINGS, PRESETS, type Preset, type RehearsedSettings, rehearsedSettings } from "./settings.ts";
import { type Outcome, Simulation } from "./simulation.ts";

const MOST_RUNS = 64;

/** The configuration of one run of the scenario. */
export interface RunPlan {
  /** Default: the preset's. */
  name?: string | undefined;
  /** Default: `"trimtab"`. */
  preset?: Preset | undefined;
  /** Settings as in a config file. They win over the scenario's own. */
  settings?: unknown;
  /** Adds your own controllers, to a manager of their own. It runs again after a `restart` event. */
  setup?: Setup | undefined;
}

export interface RehearseOptions {
  /** Each run starts from the same cluster. Default: one run, with the scenario's settings. */
  runs?: RunPlan[] | undefined;
  /** Default: the scenario's. */
  seed?: number | undefined;
  /** The log of your own controllers. Default: silent. */
  log?: ManagerOptions["log"];
  /** Called as each run proceeds. `run` is its index, and `share` goes from 0 to 1. */
  onProgress?: ((progress: { run: number; name: string; share: number }) => void) | undefined;
}

export interface Run extends Outcome {
  name: string;
  preset: Preset;
  /** The settings that the preset, the scenario or the plan gave, by key. */
  settings: Record<string, unknown>;
  /** The expectations that the run did not meet. */
  missed: MeasureName[];
}

/** Plain data, which the same scenario and seed give again. Times are milliseconds from the scenario's start. */
export interface Rehearsal {
  name: string;
  description: string | undefined;
  duration: number;
  seed: number;
  cluster: {
    nodes: number;
    zones: number;
    /** For each kind that the rehearsal does not model, the number of objects in the scenario's files. */
    notModelled: Record<string, number>;
    /** For each simplification that was made, the number of objects that it applies to. */
    simplified: Record<string, number>;
  };
  events: { at: number; text: string }[];
  expect: Expectations;
  runs: Run[];
}

/**
 * Runs a scenario on the sandbox in virtual time, once for each of `runs`, and returns what each run measured.
 * `source` is a built-in scenario's name, a file's path, or what such a file would hold. No cluster is contacted.
 *
 * The same scenario and seed give the same result, provided that your own controllers take time and randomness from
 * their manager. Bad input rejects with an InputError. A missed expectation does not reject, so check each run's
 * `missed`. The figures are a model's predictions: `cluster.notModelled` and `cluster.simplified` say what it left out.
 *
 * @example
 * const { runs } = await rehearse("zone-outage", { runs: [{ preset: "kcm" }, { preset: "trimtab" }] });
 * for (const { name, measures, missed } of runs) console.log(name, measures.wholeAgain, missed);
 */
export async function rehearse(source: ScenarioSource, options: RehearseOptions = {}): Promise<Rehearsal> {
  const { runs: plans = [{}], onProgress, log = "silent" } = options;
  if (plans.length < 1 || plans.length > MOST_RUNS) {
    throw new InputError(`that is ${plans.length} runs, and a rehearsal has from 1 to ${MOST_RUNS}`);
  }
  const scenario = await readScenario(source);
  const seed = parseSettings(seedType, options.seed ?? scenario.seed, "seed");
  const checked = plans.map((plan) => checkPlan(plan, scenario));
  const initial = await readInitialState(scenario);
  const schedule = scheduleOf(scenario, initial);

  const runs: Run[] = [];
  for (const [run, { name, preset, setup, values, settings }] of checked.entries()) {
    onProgress?.({ run, name, share: 0 });
    const builtIn = await managersFor(values, preset);
    const user = setup && { setup, options: { name: "operator", leaderElection: false, log } };
    // In a stock cluster one flag caps the workload controllers too.
    const cap = preset === "kcm" ? values.client : scenario.cluster.controllerManager;
    const simulation = await Simulation.prepare(sandboxEnvironment(initial, scenario.cluster, seed), scenario, initial);
    const outcome = await simulation.run({ builtIn, user, cap }, schedule, (share) =>
      onProgress?.({ run, name, share }),
    );
    runs.push({ name, preset, settings, missed: missedBy(outcome.measures, scenario.expect), ...outcome });
  }

  const { name, description, duration, expect } = scenario;
  const { notModelled, simplified } = initial;
  const nodes = nodesOf(initial.manifests);
  const cluster = { nodes: nodes.length, zones: new Set(nodes.map(zoneOf)).size, notModelled, simplified };
  return {
    name,
    description,
    duration,
    seed,
    cluster,
    events: schedule.map(({ at, text }) => ({ at, text })),
    expect,
    runs,
  };
}

export function checkPlan(plan: RunPlan, scenario: Scenario) {
  const preset = parseSettings(oneOf(PRESETS), plan.preset ?? "trimtab", "preset");
  const { name = preset, setup } = plan;
  const usual = preset === "kcm" ? [KCM_SETTINGS, { client: scenario.cluster.controllerManager }] : [];
  const { values, given } = parseLayers(rehearsedSettings, [...usual, scenario.settings, plan.settings], `run ${name}`);
  const settings = Object.fromEntries(Array.from(given, ([info, value]) => [keyOfSetting(info), value]));
  return { name, preset, setup, values: values as RehearsedSettings, settings };
}
