/** Turns a command line into the runs that it asks for. */
import { InputError } from "../../api/errors.ts";
import { fileSettings } from "../../app/settings.ts";
import type { RunPlan } from "../../rehearsal/rehearse.ts";
import { BUILT_IN_SCENARIOS, seedType } from "../../rehearsal/scenario.ts";
import { PRESETS, rehearsedSettings } from "../../rehearsal/settings.ts";
import {
  keyOfSetting,
  type SettingInfo,
  type SettingsOf,
  section,
  setting,
  settingsIn,
} from "../../settings/declare.ts";
import { describeFlags, parseFlags } from "../../settings/flags.ts";
import { describeIssue, nested, openSettings, parseSettings, SettingsError } from "../../settings/load.ts";
import { nearest } from "../../settings/suggest.ts";
import { list, oneOf, text } from "../../settings/values.ts";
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

const KNOBS = settingsIn(rehearsedSettings);
const MOST_COMBINATIONS = 1000;

/** Some settings, and words for them where they tell runs apart. */
interface Choice {
  words?: string | undefined;
  given: [SettingInfo, unknown][];
}

export interface Request extends Pick<SettingsOf<typeof own>, "report" | "seed" | "output"> {
  scenario: string;
  runs: RunPlan[];
  isSweep: boolean;
}

export async function readRequest([scenario, ...args]: string[]): Promise<Request> {
  if (scenario === undefined || scenario.startsWith("-")) {
    throw new InputError(`name a scenario first: a file, or one of ${BUILT_IN_SCENARIOS.join(", ")}`);
  }
  const { given, repeats, spellings, faults } = parseFlags([...settingsIn(own), ...KNOBS], args);
  for (const [info, value] of given) faults.push(...faultsOf(info, value, spellings.get(info) ?? ""));
  if (faults.length > 0) throw new SettingsError(faults);
  const flags = [...given].filter(([info]) => KNOBS.includes(info));
  const {
    preset: presets,
    report,
    seed,
    output,
  } = parseSettings(own, nested([...given].filter(([info]) => !KNOBS.includes(info))), "");
  const everyValueOf = (flag: string): string[] => [...repeats].find(([info]) => info.flag === flag)?.[1] ?? [];

  const flagArgs = flags.map(([{ flag }, value]) => `--${flag}=${value}`);
  const configs = await Promise.all(everyValueOf("config").map((file) => configChoice(file, flagArgs)));
  const sweeps = everyValueOf("sweep").map(sweepChoices);
  const axes = [configs, [{ given: flags }], ...sweeps].filter((choices) => choices.length > 0);
  if (axes.reduce((count, { length }) => count * length, 1) > MOST_COMBINATIONS)
    throw new InputError("--sweep: there are too many combinations");
  const combinations = axes.reduce<Choice[][]>(
    (all, choices) => all.flatMap((some) => choices.map((it) => [...some, it])),
    [[]],
  );
  const runs = presets.flatMap((preset) =>
    combinations.map((choices) => {
      const words = [presets.join() === "trimtab" ? undefined : preset, ...choices.map((it) => it.words)].filter(
        Boolean,
      );
      return { name: words.join(", ") || undefined, preset, settings: nested(choices.flatMap((it) => it.given)) };
    }),
  );
  return { scenario, runs, report, seed, output, isSweep: sweeps.length > 0 };
}

function faultsOf({ type }: SettingInfo, value: string, place: string): string[] {
  return type.safeParse(value, { reportInput: true }).error?.issues.map((issue) => describeIssue(place, issue)) ?? [];
}

/** The whole file is checked, and what has no bearing on a rehearsal, such as its kubeconfig, is then passed over. */
async function configChoice(file: string, flagArgs: string[]): Promise<Choice> {
  const { entries } = await openSettings(fileSettings, [`--config=${file}`, ...flagArgs]);
  const inFile = new Map(entries.map(({ info, inFile }) => [keyOfSetting(info), inFile]));
  const given = KNOBS.map((info): [SettingInfo, unknown] => [info, inFile.get(keyOfSetting(info))]);
  return { words: file, given: given.filter(([, value]) => value !== undefined) };
}

function sweepChoices(sweep: string): Choice[] {
  const [, typed = "", listed = ""] = /^-*([^=]*)=(.*)$/s.exec(sweep) ?? [];
  const values = [...new Set(listed.split(",").map((it) => it.trim()))].filter(Boolean);
  if (values.length === 0) throw new InputError(`--sweep: got ${JSON.stringify(sweep)}, expected KEY=a,b,c`);
  const namesOf = (info: SettingInfo): string[] =>
    [keyOfSetting(info), info.flag, info.alias, info.path.at(-1)].flatMap((it) => it ?? []);
  const [info, ...others] = KNOBS.filter((it) =>
    namesOf(it).some((name) => name.toLowerCase() === typed.toLowerCase()),
  );
  if (!info) {
    const guess = nearest(typed, KNOBS.flatMap(namesOf));
    throw new InputError(
      `--sweep: a rehearsal has no setting ${JSON.stringify(typed)}. ${guess ? `Did you mean ${guess}?` : "See --help"}`,
    );
  }
  if (others.length > 0)
    throw new InputError(`--sweep: ${typed} could be any of ${[info, ...others].map(keyOfSetting).join(", ")}`);
  const faults = values.flatMap((value) => faultsOf(info, value, `--sweep ${typed}`));
  if (faults.length > 0) throw new SettingsError(faults);
  return values.map((value) => ({ words: `${typed}=${value}`, given: [[info, value]] }));
}
