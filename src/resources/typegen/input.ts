/** Finds the CustomResourceDefinitions in some documents, and checks the parts that types are made from. */
import { inspect, isDeepStrictEqual } from "node:util";
import * as z from "zod";
import { InputError } from "../../api/errors.ts";
import { isRecord } from "../../api/objects.ts";
import { formatPath, type Path, type SourceDocument } from "../../documents/source.ts";

/** One node of a structural schema. */
export interface Shape {
  type: (typeof TYPES)[number] | "int-or-string" | undefined;
  description: string | undefined;
  default: unknown;
  enum: unknown[];
  isNullable: boolean;
  isResource: boolean;
  keepsUnknown: boolean;
  required: Set<string>;
  fields: Map<string, Shape>;
  /** A list's items, or a map's values. */
  element: Shape | undefined;
}

/** One version of one definition. */
export interface ServedKind {
  group: string;
  version: string;
  kind: string;
  plural: string;
  namespaced: boolean;
  /** Whether this is the stored version or, if that is not served, the first served version. */
  isMain: boolean;
  deprecation: string | undefined;
  shape: Shape;
}

const KIND = "CustomResourceDefinition";
const TYPES = ["object", "array", "string", "integer", "number", "boolean"] as const;

const text = z.string("text");
const name = z.string("a name").min(1, "a name");
const flag = z.boolean("true or false");
const anyMap = z.custom<Record<string, unknown>>(isRecord, "a map");
const map = <Fields extends z.ZodRawShape>(fields: Fields): z.ZodObject<Fields> => z.object(fields, "a map");

const DEFINITION = map({
  apiVersion: z.literal("apiextensions.k8s.io/v1", "apiextensions.k8s.io/v1"),
  spec: map({
    group: name,
    scope: z.enum(["Namespaced", "Cluster"], "Namespaced or Cluster"),
    names: map({ kind: name, plural: name }),
    versions: z.array(
      map({
        name,
        served: flag,
        storage: flag.nullish(),
        deprecated: flag.nullish(),
        deprecationWarning: text.nullish(),
        schema: map({ openAPIV3Schema: anyMap }),
      }),
      "a list",
    ),
  }),
});

const NODE = map({
  type: z.enum(TYPES, `one of ${TYPES.join(", ")}`).nullish(),
  description: text.nullish(),
  default: z.unknown().optional(),
  enum: z.array(z.unknown(), "a list").nullish(),
  nullable: flag.nullish(),
  required: z.array(z.string("text: put it in quotes"), "a list of names").nullish(),
  properties: anyMap.nullish(),
  items: anyMap.nullish(),
  additionalProperties: z.union([flag, anyMap], "a map, true or false").nullish(),
  $ref: z.never("none, since a definition's schema can have no references").optional(),
  "x-kubernetes-int-or-string": flag.nullish(),
  "x-kubernetes-preserve-unknown-fields": flag.nullish(),
  "x-kubernetes-embedded-resource": flag.nullish(),
});

/** A place in a document. */
class Place {
  readonly #document: SourceDocument;
  readonly #path: Path;

  constructor(document: SourceDocument, path: Path = []) {
    this.#document = document;
    this.#path = path;
  }

  get line(): string {
    return this.#document.locate(this.#path);
  }

  at(...steps: Path): Place {
    return new Place(this.#document, [...this.#path, ...steps]);
  }

  read<T>(schema: z.ZodType<T>, value: unknown): T {
    const { data, error } = schema.safeParse(value, { reportInput: true });
    const issue = error?.issues[0];
    return issue ? this.at(...issue.path).refuse(issue.input, issue.message) : (data as T);
  }

  refuse(value: unknown, expected: string): never {
    const shown = inspect(value, { depth: 0, maxArrayLength: 3, breakLength: Infinity }).slice(0, 80);
    const key = formatPath(this.#path).replace(/\p{Cc}/gu, " ") || "the document";
    throw new InputError(`${this.line}: ${key}: got ${value === undefined ? "nothing" : shown}, expected ${expected}`);
  }
}

export function servedKindsIn(documents: SourceDocument[]): ServedKind[] {
  const found = new Map<string, { place: Place; kinds: ServedKind[] }>();
  const add = (value: unknown, place: Place, impliedKind?: string): void => {
    if (Array.isArray(value)) {
      for (const [at, item] of value.entries()) add(item, place.at(at), impliedKind);
      return;
    }
    const object = place.read(anyMap, value);
    const kind = String(object.kind ?? impliedKind);
    // In the server's own lists, items have no kind or apiVersion.
    if (kind === `${KIND}List` || kind === "List") {
      add(object.items ?? [], place.at("items"), kind.slice(0, -"List".length));
    } else if (kind === KIND) {
      const { spec } = place.read(DEFINITION, {
        ...(impliedKind && { apiVersion: "apiextensions.k8s.io/v1" }),
        ...object,
      });
      const [id, kinds] = [`${spec.names.plural}.${spec.group}`, kindsOf(spec, place.at("spec"))];
      const earlier = found.get(id);
      if (earlier && !isDeepStrictEqual(earlier.kinds, kinds)) {
        throw new InputError(`${place.line}: ${id} is defined otherwise at ${earlier.place.line}. Give only one`);
      }
      found.set(id, { place, kinds });
    } else if (
      String(object.apiVersion).startsWith("apiextensions.k8s.io/") ||
      kind.toLowerCase() === KIND.toLowerCase()
    ) {
      place.at("kind").refuse(object.kind, KIND);
    }
  };
  for (const document of documents) add(document.value, new Place(document));
  return [...found.values()].flatMap(({ kinds }) => kinds);
}

function kindsOf({ group, scope, names, versions }: z.output<typeof DEFINITION>["spec"], place: Place): ServedKind[] {
  const main = versions.find((it) => it.served && it.storage) ?? versions.find((it) => it.served);
  return versions.flatMap((version, at) => {
    if (!version.served) return [];
    const root = place.at("versions", at, "schema", "openAPIV3Schema");
    const shape = shapeOf(version.schema.openAPIV3Schema, root);
    if (shape.type && shape.type !== "object") root.at("type").refuse(shape.type, "object");
    const deprecation = version.deprecated ? (version.deprecationWarning ?? "") : undefined;
    const namespaced = scope === "Namespaced";
    return { group, version: version.name, ...names, namespaced, isMain: version === main, deprecation, shape };
  });
}

function shapeOf(value: unknown, place: Place): Shape {
  const node = place.read(NODE, value);
  const type = node["x-kubernetes-int-or-string"] ? "int-or-string" : (node.type ?? undefined);
  const keepsUnknown = !!node["x-kubernetes-preserve-unknown-fields"] || node.additionalProperties === true;
  // The server refuses a node with no type too. Otherwise a misspelt key would pass for a field of any type.
  if (!type && !keepsUnknown) place.at("type").refuse(node.type, `one of ${TYPES.join(", ")}`);
  if (type === "array" && !node.items) place.at("items").refuse(node.items, "the schema of the list's items");
  const elementKey = type === "array" ? "items" : "additionalProperties";
  const fields = Object.entries(node.properties ?? {});
  return {
    type,
    description: node.description ?? undefined,
    default: node.default,
    enum: node.enum ?? [],
    isNullable: !!node.nullable,
    isResource: !!node["x-kubernetes-embedded-resource"],
    keepsUnknown,
    required: new Set(node.required),
    fields: new Map(fields.map(([name, field]) => [name, shapeOf(field, place.at("properties", name))])),
    element: isRecord(node[elementKey]) ? shapeOf(node[elementKey], place.at(elementKey)) : undefined,
  };
}
