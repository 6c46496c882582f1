import { InputError } from "../api/errors.ts";
import { isRecord } from "../api/objects.ts";
import { SETTINGS_YAML } from "../documents/dialects.ts";
import { parseDocuments } from "../documents/read.ts";
import { formatPath, type Path, type SourceDocument } from "../documents/source.ts";
import { readText } from "../documents/text.ts";
import { fieldIn } from "../settings/keys.ts";
import { describeIssue } from "../settings/load.ts";
import { nearest } from "../settings/suggest.ts";
import { text, type ValueType } from "../settings/values.ts";
import { NAMES, type Name, PARAMETERS, type Values } from "./parameters.ts";

const WHAT = "the eksctl file";

export const regionName = text("a region, such as us-west-2", /^[a-z]+(-[a-z0-9]+)+$/);

/** What we read of an eksctl ClusterConfig. */
export interface ClusterConfig {
  name: string | undefined;
  region: string | undefined;
  /** Undefined where the file leaves it to eksctl. */
  version: string | undefined;
  values: Values;
  /** The faults that can be found without knowing EKS's limits. A value that has a fault is not in `values`. */
  faults: string[];
  /** Where a value is, as `file:line: key`. */
  placeOf(name: Name | "version"): string;
}

const METADATA = {
  name: text("a cluster's name: letters, digits, hyphens and underscores", /^[0-9A-Za-z][\w-]{0,99}$/),
  region: regionName,
  version: text('a version such as "1.33"', /^(\d+\.\d+|auto|latest|default)$/),
};

const LEAVES = new Map(NAMES.map((name) => [PARAMETERS[name].key, name]));

function keysUnder(path: string[]): string[] {
  const paths = [...LEAVES.keys()]
    .map((key) => key.split("."))
    .filter((it) => path.every((step, at) => it[at] === step));
  return [...new Set(paths.map((it) => it[path.length] as string))];
}

function parentKeyOf(typed: string): string | undefined {
  const paths = [...LEAVES.keys()].map((key) => key.split("."));
  return paths.flatMap((path) => path.filter((_, at) => path[at + 1]?.toLowerCase() === typed.toLowerCase()))[0];
}

/** Other documents in the file are passed over, and so are eksctl's other blocks. */
export async function readClusterConfig(file: string): Promise<ClusterConfig> {
  const documents = parseDocuments(await readText(file, WHAT), file, WHAT, SETTINGS_YAML);
  const [document, second] = documents.filter(({ value }) =>
    /^\s*ClusterConfig\s*$/i.test(String(fieldIn(value, "kind"))),
  );
  if (!document) throw new InputError(`cannot read ${WHAT} ${file}: it has no document of kind ClusterConfig`);
  if (second)
    throw new InputError(
      `cannot read ${WHAT} ${second.locate([])}: it has a second ClusterConfig: give each its own file`,
    );
  return interpret(document);
}

function interpret({ value: root, locate }: SourceDocument): ClusterConfig {
  const faults: string[] = [];
  const values: Record<string, unknown> = {};
  const placeAt = (path: Path): string => `${locate(path)}: ${formatPath(path)}`;
  const read = <T>(type: ValueType<T>, given: unknown, path: string[]): T | undefined => {
    const { data, error } = type.safeParse(given, { reportInput: true });
    for (const issue of error?.issues ?? []) faults.push(describeIssue(placeAt([...path, ...issue.path]), issue));
    return data;
  };
  const walk = (given: unknown, path: string[]): void => {
    const name = LEAVES.get(path.join("."));
    if (given === null || (name && Array.isArray(given) && given.length === 0)) return;
    if (name) return void Object.assign(values, { [name]: read(PARAMETERS[name].type, given, path) });
    const known = keysUnder(path);
    if (!isRecord(given)) return void faults.push(`${placeAt(path)}: expected a map with the keys ${known.join(", ")}`);
    const seen = new Set<string>();
    for (const [typed, inner] of Object.entries(given)) {
      const fault = (message: string): number => faults.push(`${placeAt([...path, typed])}: ${message}`);
      const key = known.find((it) => it.toLowerCase() === typed.toLowerCase());
      const guess = nearest(typed.replace(/[-_]/g, ""), known);
      if (key && seen.has(key)) fault("it is given twice, in different letter case");
      else if (key) walk(inner, [...path, key]);
      else if (path.length > 0)
        fault(`unknown key. ${guess ? `Did you mean ${guess}?` : `The keys here are ${known.join(", ")}`}`);
      else if (parentKeyOf(typed)) fault(`it belongs under ${parentKeyOf(typed)}: indent it`);
      // The top level also has eksctl's other blocks, so a key is a fault there only if it starts like one of ours.
      else if (guess && /^(kube(api|sched|contr)|controlplanescal)/i.test(typed))
        fault(`unknown key. Did you mean ${guess}?`);
      if (key) seen.add(key);
    }
  };
  read(text("eksctl.io/v1alpha5", /^eksctl\.io\/v1alpha5$/i), fieldIn(root, "apiVersion"), ["apiVersion"]);
  const [name, region, version] = Object.entries(METADATA).map(([key, type]) => {
    const given = fieldIn(fieldIn(root, "metadata"), key);
    return given || key === "name" ? read(type, given, ["metadata", key]) : undefined;
  });
  walk(root, []);
  return {
    name,
    region,
    version: /^\d/.test(version ?? "") ? version : undefined,
    values,
    faults,
    placeOf: (name) => placeAt(name === "version" ? ["metadata", name] : PARAMETERS[name].key.split(".")),
  };
}
