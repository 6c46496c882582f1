import { dirname, resolve } from "node:path";
import * as z from "zod";
import { InputError } from "../../api/errors.ts";
import { isRecord } from "../../api/objects.ts";
import { type Dialect, KUBERNETES_TEXT_YAML } from "../../documents/dialects.ts";
import { parseDocuments } from "../../documents/read.ts";
import { resolvePlain } from "../../documents/scalars.ts";
import { formatPath } from "../../documents/source.ts";
import { readText } from "../../documents/text.ts";
import { boolean } from "../../settings/values.ts";

const WHAT = "the kubeconfig";
/** An extension has no schema, and goes to an exec plugin with its numbers and booleans. */
const DIALECT: Dialect = { ...KUBERNETES_TEXT_YAML, typedUnder: "extension" };

/** A map that kubectl would accept: other keys are ignored, and null or empty text means unset. */
function map<Shape extends z.ZodRawShape>(shape: Shape) {
  const withoutBlanks = (input: unknown): unknown =>
    isRecord(input)
      ? Object.fromEntries(Object.entries(input).filter(([, it]) => it !== null && it !== ""))
      : (input ?? {});
  return z.preprocess(withoutBlanks, z.object(shape, { error: "a map" }));
}

const text = z.string({ error: "text" });
const maybeText = text.optional();
/** kubectl's words for true and false include `y` and `n`. */
const maybeBoolean = z.preprocess((it) => (typeof it === "string" ? resolvePlain(it) : it), boolean).optional();

function listOf<Item extends z.ZodType>(item: Item) {
  return z.array(item, { error: "a list" }).default([]);
}

/** Paths resolve against the folder of the file that holds them. */
function schemaFor(folder: string) {
  const path = text.transform((file) => resolve(folder, file)).optional();
  const cluster = map({
    server: maybeText,
    "certificate-authority": path,
    "certificate-authority-data": maybeText,
    "insecure-skip-tls-verify": maybeBoolean,
    "tls-server-name": maybeText,
    "proxy-url": maybeText,
    extensions: listOf(map({ name: maybeText, extension: z.unknown().optional() })),
  });
  const exec = map({
    apiVersion: text,
    command: text.transform((command) => (/[\\/]/.test(command) ? resolve(folder, command) : command)),
    args: listOf(text),
    env: listOf(map({ name: text, value: text.default("") })),
    installHint: maybeText,
    interactiveMode: maybeText,
    provideClusterInfo: maybeBoolean,
  });
  const user = map({
    token: maybeText,
    tokenFile: path,
    username: maybeText,
    password: maybeText,
    "client-certificate": path,
    "client-certificate-data": maybeText,
    "client-key": path,
    "client-key-data": maybeText,
    exec: exec.optional(),
    "auth-provider": map({ name: maybeText }).optional(),
    as: maybeText,
    "as-uid": maybeText,
    "as-groups": listOf(text),
    "as-user-extra": z.record(text, listOf(text), { error: "a map" }).default({}),
  });
  const context = map({ cluster: maybeText, user: maybeText, namespace: maybeText });
  const name = text.default("");
  return map({
    "current-context": maybeText,
    clusters: listOf(map({ name, cluster })),
    users: listOf(map({ name, user })),
    contexts: listOf(map({ name, context })),
  });
}

export type KubeconfigFile = z.output<ReturnType<typeof schemaFor>>;
export type ClusterEntry = KubeconfigFile["clusters"][number]["cluster"];
export type UserEntry = KubeconfigFile["users"][number]["user"];

export async function readKubeconfigFile(file: string): Promise<KubeconfigFile> {
  // kubectl reads only the first document.
  const [document] = parseDocuments(await readText(file, WHAT), file, WHAT, DIALECT);
  const result = schemaFor(dirname(resolve(file))).safeParse(document?.value);
  if (result.success) return result.data;
  // Values are left out: they may be secrets.
  const faults = result.error.issues.map(
    ({ path, message }) => `${document?.locate(path)}: ${formatPath(path) || "the file"} must be ${message}`,
  );
  throw new InputError(`cannot read ${WHAT} ${faults.slice(0, 10).join("; ")}`);
}
