/** Finds kube-controller-manager's flags in a manifest, a unit file or a pasted command. */
import { parse } from "shell-quote";
import { InputError } from "../../api/errors.ts";
import { valueAt } from "../../api/objects.ts";
import { KUBERNETES_TEXT_YAML } from "../../documents/dialects.ts";
import { parseDocuments } from "../../documents/read.ts";

const END = "\0";

const isProgram = (word: string): boolean => /(^|[/=])kube-controller-manager$/.test(word);

export function flagsIn(text: string, file: string): string[] {
  const isManifest = /^\s*\{|^\s*["']?(apiVersion|kind)["']?\s*:/m.test(text);
  const words = isManifest ? commandOf(text, file) : wordsOf(text);
  const flags = afterProgram(words) ?? (words[0]?.startsWith("-") || isManifest ? words : []);
  if (!flags.some((it) => it.startsWith("--")) && !words.some(isProgram)) {
    throw new InputError(`${file} has no command line of kube-controller-manager, and no pod that runs it`);
  }
  return flags;
}

/** Splits a script into words. Whatever ends a command, such as a redirection or a new line, becomes the word END. */
function wordsOf(script: string): string[] {
  const lines = script
    .replace(/^\s*#.*$/gm, "")
    .replace(/\\\r?\n/g, " ")
    .split(/\r?\n/);
  const commands = lines.map((line) =>
    parse(line, (name) => `$${name}`).map((it) => (typeof it === "string" ? it : "pattern" in it ? it.pattern : END)),
  );
  // Flags on lines of their own belong to the command above, with or without a backslash.
  return commands.flatMap((words, at) =>
    at === 0 || words.length === 0 || words[0]?.startsWith("-") ? words : [END, ...words],
  );
}

/** The words after the program's last mention that flags follow. A unit file also names the program in its description. */
function afterProgram(words: string[]): string[] | undefined {
  const at = words.findLastIndex(
    (word, at) => isProgram(word) && !word.startsWith("-") && /^[-$]/.test(words[at + 1] ?? "-"),
  );
  const rest = words.slice(at + 1);
  return at < 0 ? undefined : rest.slice(0, rest.includes(END) ? rest.indexOf(END) : undefined);
}

function commandOf(text: string, file: string): string[] {
  const listAt = (root: unknown, ...path: string[]): unknown[] => [valueAt(root, path) ?? []].flat();
  const objects = parseDocuments(text, file, "the manifest", KUBERNETES_TEXT_YAML).flatMap(({ value }) => [
    value,
    ...listAt(value, "items"),
  ]);
  const containers = objects.flatMap((it) => [
    ...listAt(it, "spec", "containers"),
    ...listAt(it, "spec", "template", "spec", "containers"),
  ]);
  const found = containers.flatMap((container) => {
    const given = [...listAt(container, "command"), ...listAt(container, "args")].map(String);
    const words = given.flatMap((word, at) => (/^-\w*c$/.test(given[at - 1] ?? "") ? wordsOf(word) : word));
    return words.some(isProgram) || valueAt(container, ["name"]) === "kube-controller-manager" ? [words] : [];
  });
  if (found.length > 1)
    throw new InputError(`${file} has ${found.length} containers that run kube-controller-manager: give one`);
  return found[0] ?? [];
}
