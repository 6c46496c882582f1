/** A syntax tree to plain values: its tags, keys, aliases and merges. */

import { isUtf8 } from "node:buffer";
import { type Alias, isAlias, isMap, isScalar, isSeq, type ParsedNode, type Scalar, type YAMLMap } from "yaml";
import { setField } from "../api/objects.ts";
import type { Dialect } from "./dialects.ts";
import { asKey, asValue, isNull, resolvePlain, resolveTagged, type ScalarValue } from "./scalars.ts";
import { MAX_DEPTH, TextFault, tooDeep } from "./source.ts";

const STANDARD_TAG = /^tag:yaml\.org,2002:(.*)/;
const BASE64 = /^[A-Za-z0-9+/]*={0,2}$/;

/** Aliases may make a file this many times larger, counted in values. */
const MOST_GROWTH = 100;
/** In all, the aliases of a file may stand for this many values. Long text counts as one for each 32 characters. */
const MOST_ALIASED = 2_000_000;

type Fields = Record<string, unknown>;
type Child = ParsedNode | null;

/** Where a node is being read. */
interface Position {
  depth: number;
  isTyped: boolean;
  /** The outermost alias that led here. */
  alias: Alias.Parsed | undefined;
}

/** Reads the documents of one file. Each alias gives a copy, so no two places share an object. */
export class ValueReader {
  readonly #dialect: Dialect;
  readonly #anchors = new Map<string, ParsedNode>();
  /** An anchor's name can be used again, so each alias remembers the node that it first meant. */
  readonly #targets = new WeakMap<Alias, ParsedNode>();
  readonly #counts = { written: 0, aliased: 0, aliasedText: 0 };

  constructor(dialect: Dialect) {
    this.#dialect = dialect;
  }

  read(root: Child): unknown {
    this.#anchors.clear();
    return this.#value(root, { depth: 0, isTyped: this.#dialect.scalars === "typed", alias: undefined });
  }

  #value(given: Child, from: Position): unknown {
    if (!given) return null;
    const [node, position] = this.#enter(given, from);
    if (isScalar(node)) {
      const value = asValue(this.#scalar(node, position));
      return value === undefined ? refuse(node, "JSON has no .inf or .nan: put the value in quotes") : value;
    }
    if (position.depth >= MAX_DEPTH) throw tooDeep(given.range[0]);
    const inside = { ...position, depth: position.depth + 1 };
    if (isSeq(node)) return node.items.map((item) => this.#value(item as ParsedNode, inside));
    return this.#fields(node as YAMLMap.Parsed, inside);
  }

  /** Notes a node's anchor, or follows an alias, and counts the work. */
  #enter(node: ParsedNode, position: Position): [ParsedNode, Position] {
    const counts = this.#counts;
    if (!position.alias) counts.written++;
    if (isAlias(node)) return this.#enter(this.#targetOf(node), { ...position, alias: position.alias ?? node });
    if (!position.alias) {
      if (node.anchor) this.#anchors.set(node.anchor, node);
      return [node, position];
    }
    counts.aliased++;
    if (isScalar(node)) counts.aliasedText += node.source.length / 32;
    const { mostAliased = MOST_ALIASED } = this.#dialect;
    if (counts.aliased > MOST_GROWTH * counts.written || counts.aliased + counts.aliasedText > mostAliased) {
      refuse(position.alias, "its aliases expand to far more than the file holds: write some of them out");
    }
    return [node, position];
  }

  #targetOf(alias: Alias.Parsed): ParsedNode {
    const target = this.#targets.get(alias) ?? this.#anchors.get(alias.source);
    if (!target) refuse(alias, "an alias has no anchor above it: put text that starts with * in quotes");
    if (alias.range[0] < target.range[1]) refuse(alias, "an alias is inside the value that it stands for");
    this.#targets.set(alias, target);
    return target;
  }

  #scalar(node: Scalar.Parsed, { isTyped }: Position): ScalarValue {
    const text = node.source;
    const tag = STANDARD_TAG.exec(node.tag ?? "")?.[1] ?? "";
    if (tag === "binary") return decodeBinary(text) ?? refuse(node, "a !!binary value must be UTF-8 text in base64");
    const isPlain = node.type === "PLAIN" && !node.tag;
    if (!isTyped) return (isPlain || tag === "null") && isNull(text) ? null : text;
    const value = isPlain ? resolvePlain(text) : resolveTagged(tag, text);
    return value === undefined ? refuse(node, `the value does not fit its tag, !!${tag}`) : value;
  }

  #fields(map: YAMLMap.Parsed, position: Position, fields: Fields = {}, spellings = new Map<string, ScalarValue>()) {
    const { follows, typedUnder } = this.#dialect;
    const written = new Set<string>();
    for (const { key, value } of map.items) {
      if (isMergeKey(key)) {
        this.#merge(value ?? key, position, fields, spellings);
        continue;
      }
      const [name, spelling] = this.#key(key, position);
      if (follows === "the standard" && written.has(name)) refuse(key, `the key "${name}" appears twice`);
      written.add(name);
      // Of two keys such as 1 and "1", kubectl keeps one at random.
      if (spellings.has(name) && spellings.get(name) !== spelling) {
        refuse(key, `the key "${name}" appears twice, in different spellings`);
      }
      spellings.set(name, spelling);
      setField(fields, name, this.#value(value, name === typedUnder ? { ...position, isTyped: true } : position));
    }
    return fields;
  }

  /** Of the maps in a list, the first that has a key gives its value. */
  #merge(given: ParsedNode, position: Position, fields: Fields, spellings: Map<string, ScalarValue>): void {
    const mayBeList = isSeq(given) || (isAlias(given) && !this.#dialect.isStrict);
    const [node, inList] = mayBeList ? this.#enter(given, position) : [given, position];
    const maps = (isSeq(node) ? (node.items as ParsedNode[]) : [node]).map((item) => {
      const [map, inside] = this.#enter(item, inList);
      if (!isMap(map)) refuse(item, "<< takes a map, or a list of maps that is written in place");
      if (inside.depth >= MAX_DEPTH) throw tooDeep(item.range[0]);
      return this.#fields(map as YAMLMap.Parsed, { ...inside, depth: inside.depth + 1 }, {}, spellings);
    });
    const replaces = this.#dialect.follows === "kubectl";
    for (const map of replaces ? maps.reverse() : maps) {
      for (const [name, value] of Object.entries(map)) {
        if (replaces || !Object.hasOwn(fields, name)) setField(fields, name, value);
      }
    }
  }

  /** The key as text, and what it was before. */
  #key(given: ParsedNode, from: Position): [string, ScalarValue] {
    const [node, position] = this.#enter(given, from);
    if (!position.isTyped) {
      // A template's `{{ name }}` is a map in place of a key, and may be in a part of the file that is passed over.
      // Its name is cut short, since each key within a key doubles the escapes.
      const name = isScalar(node)
        ? String(this.#scalar(node, position) ?? "")
        : JSON.stringify(this.#value(node, position)).slice(0, 100);
      return [name, name];
    }
    if (!isScalar(node)) refuse(given, "a key is a map or a list: put text that starts with {{ in quotes");
    const spelling = this.#scalar(node, position);
    return [asKey(spelling) ?? refuse(given, "a key is null, or too large a number: put it in quotes"), spelling];
  }
}

function refuse(node: ParsedNode, why: string): never {
  throw new TextFault(why, node.range[0]);
}

function isMergeKey(key: ParsedNode): boolean {
  if (!isScalar(key) || key.source !== "<<") return false;
  return key.tag ? key.tag === "!" || key.tag === "tag:yaml.org,2002:merge" : key.type === "PLAIN";
}

function decodeBinary(text: string): string | undefined {
  const base64 = text.replace(/[\r\n]/g, "");
  const bytes = Buffer.from(base64, "base64");
  return BASE64.test(base64) && base64.length % 4 === 0 && isUtf8(bytes) ? bytes.toString() : undefined;
}
