/** Works out the runs that compare some presets, config files and values of settings. */
import { InputError } from "../api/errors.ts";
import { fileSettings } from "../app/settings.ts";
import { keyOfSetting, type SettingInfo, settingsIn } from "../settings/declare.ts";
import { faultsOfValue, nested, openSettings, SettingsError } from "../settings/load.ts";
import { nearest } from "../settings/suggest.ts";
import type { RunPlan } from "./rehearse.ts";
import { type Preset, rehearsedSettings } from "./settings.ts";

const REHEARSED_SETTINGS = settingsIn(rehearsedSettings);
const MOST_COMBINATIONS = 1000;

export interface Comparison {
  presets: Preset[];
  configFiles: string[];
  /** Values for every run, which win over the files. */
  flags: [SettingInfo, string][];
  /** Each sweep is `KEY=a,b,c`. Its values win over the files and the flags. */
  sweeps: string[];
}

/** One alternative among several. Its label goes into the names of the runs that use it. */
interface Choice {
  label?: string | undefined;
  given: [SettingInfo, unknown][];
}

/** Gives one run for each combination of a preset, a file and a value of every sweep. */
export async function planRuns({ presets, configFiles, flags, sweeps }: Comparison): Promise<RunPlan[]> {
  const flagArgs = flags.map(([{ flag }, value]) => `--${flag}=${value}`);
  const configs = await Promise.all(configFiles.map((file) => configChoice(file, flagArgs)));
  const axes = [configs, [{ given: flags }], ...sweeps.map(sweepChoices)].filter((choices) => choices.length > 0);
  if (axes.reduce((count, { length }) => count * length, 1) > MOST_COMBINATIONS) {
    throw new InputError("--sweep: there are too many combinations");
  }
  const combinations = axes.reduce<Choice[][]>(
    (all, choices) => all.flatMap((some) => choices.map((it) => [...some, it])),
    [[]],
  );
  const namesPreset = presets.join() !== "trimtab";
  return presets.flatMap((preset) =>
    combinations.map((choices) => {
      const labels = [namesPreset && preset, ...choices.map((it) => it.label)].filter(Boolean);
      return { name: labels.join(", ") || undefined, preset, settings: nested(choices.flatMap((it) => it.given)) };
    }),
  );
}

/** The whole file is checked, and what has no bearing on a rehearsal, such as its kubeconfig, is then passed over. */
async function configChoice(file: string, flagArgs: string[]): Promise<Choice> {
  const { entries } = await openSettings(fileSettings, [`--config=${file}`, ...flagArgs]);
  const inFile = new Map(entries.map(({ info, inFile }) => [keyOfSetting(info), inFile]));
  const given = REHEARSED_SETTINGS.map((info): [SettingInfo, unknown] => [info, inFile.get(keyOfSetting(info))]);
  return { label: file, given: given.filter(([, value]) => value !== undefined) };
}

function sweepChoices(sweep: string): Choice[] {
  const [, typed = "", listed = ""] = /^-*([^=]*)=(.*)$/s.exec(sweep) ?? [];
  const values = [...new Set(listed.split(",").map((it) => it.trim()))].filter(Boolean);
  if (values.length === 0) throw new InputError(`--sweep: got ${JSON.stringify(sweep)}, expected KEY=a,b,c`);
  const namesOf = (info: SettingInfo): string[] =>
    [keyOfSetting(info), info.flag, info.alias, info.path.at(-1)].flatMap((it) => it ?? []);
  const [info, ...others] = REHEARSED_SETTINGS.filter((it) =>
    namesOf(it).some((name) => name.toLowerCase() === typed.toLowerCase()),
  );
  if (!info) {
    const guess = nearest(typed, REHEARSED_SETTINGS.flatMap(namesOf));
    throw new InputError(
      `--sweep: a rehearsal has no setting ${JSON.stringify(typed)}. ${guess ? `Did you mean ${guess}?` : "See --help"}`,
    );
  }
  if (others.length > 0)
    throw new InputError(`--sweep: ${typed} could be any of ${[info, ...others].map(keyOfSetting).join(", ")}`);
  const faults = values.flatMap((value) => faultsOfValue(info.type, value, `--sweep ${typed}`));
  if (faults.length > 0) throw new SettingsError(faults);
  return values.map((value) => ({ label: `${typed}=${value}`, given: [[info, value]] }));
}
