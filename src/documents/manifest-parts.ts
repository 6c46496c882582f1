/** How kubectl cuts a file into documents before it reads any as YAML. */
import { type JsonDocument, leadingJson } from "./json-stream.ts";
import { TextFault } from "./source.ts";

export interface YamlPart {
  text: string;
  start: number;
}

/** A file may start with JSON. After one such document the rest may be YAML, and after two it may not. */
export function partsOf(text: string, mostYamlMiB = Infinity): { json: JsonDocument[]; yaml: YamlPart[] } {
  const json = leadingJson(text);
  const end = json.at(-1)?.end ?? 0;
  const next = end + text.slice(end).search(/[^ \t\r\n]/);
  if (next < end) return { json, yaml: [] };
  if (json.length > 1) throw new TextFault("it is not valid JSON, though the documents above it are", next);
  if (text.length - end > mostYamlMiB * 2 ** 20) {
    throw new TextFault(`past ${mostYamlMiB} MiB it must be whole and valid JSON, as from kubectl get -o json`, next);
  }
  const restOfLine = json.length > 0 ? (/^[ \t]*\n?/.exec(text.slice(end))?.[0].length ?? 0) : 0;
  return { json, yaml: yamlPartsOf({ text: text.slice(end + restOfLine), start: end + restOfLine }) };
}

/** Any line that starts with `---` ends a part, even in the middle of a quoted scalar. */
function yamlPartsOf({ text, start: base }: YamlPart): YamlPart[] {
  const parts: YamlPart[] = [];
  let start = 0;
  const endPart = (end: number): void => {
    const part = text.slice(start, end);
    const first = /^[^#\n]/m.exec(part);
    if (first?.[0] === "%") {
      throw new TextFault("kubectl takes no % directive: remove the line", base + start + first.index);
    }
    // kubectl ends the last line, which shows in a block scalar.
    parts.push({ text: /[\r\n]$/.test(part) ? part : `${part}\n`, start: base + start });
  };
  for (const { 0: line, 1: rest = "", index } of text.matchAll(/(?<![^\n])---([^\n]*)\n?/g)) {
    if (!/^\s*(#|$)/.test(rest)) throw new TextFault("only a comment may follow --- on its line", base + index);
    // With nothing above it to end, the line is the start of its part.
    if (index === start) continue;
    endPart(index);
    start = index + line.length;
  }
  endPart(text.length);
  return parts;
}
