import type * as z from "zod";
import { InputError } from "../api/errors.ts";
import { isRecord } from "../api/objects.ts";
import { type SettingInfo, settingsIn } from "./declare.ts";
import { formatPath, type Path, readDocument, type SourceDocument } from "./document.ts";
import { describeFlags, parseFlags } from "./flags.ts";
import { text, type ValueType } from "./values.ts";

const MOST_FAULTS_SHOWN = 100;

const CONFIG_FLAG: SettingInfo = {
  flag: "config",
  help: "A YAML or JSON file of settings. Flags win over it.",
  type: text("a file's path"),
  path: [],
  default: undefined,
};

/** Everything that is wrong with the settings. */
export class SettingsError extends InputError {
  readonly faults: readonly string[];

  constructor(faults: readonly string[]) {
    const shown = faults.slice(0, MOST_FAULTS_SHOWN).map((fault) => `\n  ${fault}`);
    if (faults.length > shown.length) shown.push(`\n  and ${faults.length - shown.length} more`);
    super(faults.length === 1 ? faults[0] : `${faults.length} faults in the settings:${shown.join("")}`);
    this.faults = faults;
  }
}

/** Reads a command line, and the file that its `--config` names. A flag wins over the file, and the file over defaults. */
export async function loadSettings<T>(declaration: ValueType<T>, args: readonly string[]): Promise<T> {
  const settings = settingsIn(declaration);
  const { given, spellings, faults } = parseFlags([CONFIG_FLAG, ...settings], args);
  const file = given.get(CONFIG_FLAG);
  given.delete(CONFIG_FLAG);

  let document: SourceDocument | undefined;
  try {
    if (file !== undefined) document = await readDocument(file, "the config file");
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    faults.push(error.message);
  }
  const isFileMissing = file !== undefined && !document;
  const inFile = (path: Path): string => `${document?.locate(path)}${path.length > 0 ? `: ${formatPath(path)}` : ""}`;
  const flagAt = (path: Path, among: Iterable<SettingInfo>): string | undefined => {
    const info = [...among].find((it) => it.path.every((step, index) => step === path[index]));
    return info?.flag && (spellings.get(info) ?? `--${info.flag}`);
  };

  // A flag hides the file's value, but a fault there is still a fault.
  for (const issue of document && given.size > 0 ? issuesOf(declaration, document.value) : []) {
    if (flagAt(issue.path, given.keys()) && !isConflict(issue)) faults.push(describe(inFile(issue.path), issue));
  }
  const input = [...given].reduce((merged, [{ path }, value]) => overlay(merged, path, value), document?.value);
  const result = declaration.safeParse(input, { reportInput: true });
  for (const issue of result.error?.issues ?? []) {
    if (isFileMissing && isConflict(issue)) continue;
    const flag = flagAt(issue.path, document ? given.keys() : settings);
    faults.push(describe(flag ? flag : document ? inFile(issue.path) : formatPath(issue.path), issue));
  }
  if (!result.success || faults.length > 0) throw new SettingsError([...new Set(faults)]);
  return result.data;
}

/** Checks values that come from code, and fills in the defaults. `owner` says whose they are. */
export function parseSettings<T>(declaration: ValueType<T>, values: unknown, owner: string): T {
  const result = declaration.safeParse(values, { reportInput: true });
  if (result.success) return result.data;
  throw new SettingsError(result.error.issues.map((issue) => describe(`${owner}: ${formatPath(issue.path)}`, issue)));
}

/** The flags of a declaration, for `--help`. */
export function flagHelp(declaration: ValueType<unknown>): string {
  return describeFlags([CONFIG_FLAG, ...settingsIn(declaration)]);
}

function issuesOf(declaration: ValueType<unknown>, input: unknown): z.core.$ZodIssue[] {
  return declaration.safeParse(input, { reportInput: true }).error?.issues ?? [];
}

function isConflict(issue: z.core.$ZodIssue): boolean {
  return issue.code === "custom" && issue.params?.conflict;
}

function describe(place: string, issue: z.core.$ZodIssue): string {
  if (issue.code === "custom" && issue.params?.complete) return `${place}: ${issue.message}`;
  const value = issue.input === null || issue.input === undefined ? "no value" : JSON.stringify(issue.input);
  return `${place}: got ${value.length > 80 ? `${value.slice(0, 80)}...` : value}, expected ${issue.message}`;
}

function overlay(base: unknown, [step, ...rest]: readonly string[], value: string): unknown {
  if (step === undefined) return value;
  const map = base ?? {};
  // Left as it is, to be reported.
  if (!isRecord(map)) return base;
  const key = Object.keys(map).find((typed) => typed.toLowerCase() === step.toLowerCase()) ?? step;
  return { ...map, [key]: overlay(map[key], rest, value) };
}
