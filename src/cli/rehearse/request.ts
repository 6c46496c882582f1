/** Turns a command line into the runs that it asks for. */
import { InputError } from "../../api/errors.ts";
import { planRuns } from "../../rehearsal/plan-runs.ts";
import type { RunPlan } from "../../rehearsal/rehearse.ts";
import { BUILT_IN_SCENARIOS, seedType } from "../../rehearsal/scenario.ts";
import { PRESETS, rehearsedSettings } from "../../rehearsal/settings.ts";
import { type SettingsOf, section, setting, settingsIn } from "../../settings/declare.ts";
import { describeFlags, parseFlags } from "../../settings/flags.ts";
import { faultsOfValue, nested, parseSettings, SettingsError } from "../../settings/load.ts";
import { list, oneOf, text } from "../../settings/values.ts";
import { splitOperand } from "../command.ts";
import { outputSetting } from "../output.ts";

const own = section({
  config: setting(text("a file's path"), {
    flag: "config",
    help: "A config file to try. Repeat it to compare several.",
  }),
  sweep: setting(text(), {
    flag: "sweep",
    help: "KEY=a,b,c tries each value of a key or flag. Repeat it to try every combination.",
  }),
  preset: setting(list(oneOf(PRESETS), { min: 1 }), {
    flag: "preset",
    default: "trimtab",
    help: "kcm applies kube-controller-manager's request cap and polling. kcm,trimtab compares the two.",
  }),
  report: setting(text("a file's path"), { flag: "report", help: "Write an HTML page with timelines and decisions." }),
  seed: setting(seedType, { flag: "seed", help: "In place of the scenario's." }),
  output: outputSetting,
});

export const USAGE = `Usage: trimtab rehearse SCENARIO [FLAGS]
       trimtab rehearse --schema

SCENARIO is a file, or one of: ${BUILT_IN_SCENARIOS.join(", ")}.
It exits with 1 if a run misses an expectation or, with --sweep, if every run does.

${describeFlags(own)}

These apply to every run, and win over the files:

${describeFlags(rehearsedSettings)}`;

const REHEARSED_SETTINGS = settingsIn(rehearsedSettings);

export interface Request extends Pick<SettingsOf<typeof own>, "report" | "seed" | "output"> {
  scenario: string;
  runs: RunPlan[];
  isSweep: boolean;
}

export async function readRequest(args: string[]): Promise<Request> {
  const [scenario, rest] = splitOperand(args);
  if (scenario === undefined) {
    throw new InputError(`name a scenario first: a file, or one of ${BUILT_IN_SCENARIOS.join(", ")}`);
  }
  const { given, repeats, spellings, faults } = parseFlags([...settingsIn(own), ...REHEARSED_SETTINGS], rest);
  for (const [info, value] of given) faults.push(...faultsOfValue(info.type, value, spellings.get(info) ?? ""));
  if (faults.length > 0) throw new SettingsError(faults);
  const flags = [...given].filter(([info]) => REHEARSED_SETTINGS.includes(info));
  const {
    preset: presets,
    report,
    seed,
    output,
  } = parseSettings(own, nested([...given].filter(([info]) => !REHEARSED_SETTINGS.includes(info))), "");
  const everyValueOf = (flag: string): string[] => [...repeats].find(([info]) => info.flag === flag)?.[1] ?? [];

  const sweeps = everyValueOf("sweep");
  const runs = await planRuns({ presets, configFiles: everyValueOf("config"), flags, sweeps });
  return { scenario, runs, report, seed, output, isSweep: sweeps.length > 0 };
}
