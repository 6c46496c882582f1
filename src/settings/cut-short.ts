/** A file that is written in place can be read when it is half there, and half of a YAML file is often valid. */
import { isRecord } from "../api/objects.ts";

export interface Version {
  text: string;
  /** As parsed. */
  value: unknown;
}

/** `"mid-line"` is hardly ever meant. `"last-lines"` is also what deleting the last setting looks like. */
export function cutOf(before: Version, now: Version): "mid-line" | "last-lines" | undefined {
  // JSON, like YAML's flow style, is valid only when it is whole.
  if (/^\s*\{/.test(now.text)) return undefined;
  const isPrefix = before.text.startsWith(now.text) && before.text.trimEnd() !== now.text.trimEnd();
  if (!now.text.endsWith("\n") && before.text.trimEnd() !== now.text && (isPrefix || before.text.endsWith("\n")))
    return "mid-line";
  const [had, has] = [new Set(pathsIn(before.value)), new Set(pathsIn(now.value))];
  const last = [...had].at(-1);
  return last !== undefined && !has.has(last) ? "last-lines" : undefined;
}

function pathsIn(value: unknown, path = ""): string[] {
  const entries = isRecord(value) || Array.isArray(value) ? Object.entries(value) : [];
  return entries.flatMap(([key, inner]) => [`${path}.${key}`, ...pathsIn(inner, `${path}.${key}`)]);
}
