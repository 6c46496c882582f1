/** Writes the TypeScript module for some kinds. */
import { inspect } from "node:util";
import type { ServedKind, Shape } from "./input.ts";
import { docComment, literal, Names, pascalCase, propertyName } from "./syntax.ts";

/** Our imports, and the names that TypeScript keeps for itself in a CommonJS module. */
const RESERVED = ["Draft", "ObjectOf", "Object", "Promise"];
const IDENTITY = ["apiVersion", "kind", "metadata"];
const SCALARS = {
  string: ["string"],
  integer: ["number"],
  number: ["number"],
  boolean: ["boolean"],
  "int-or-string": ["number", "string"],
};

export function moduleOf(kinds: ServedKind[]): string {
  return new ModuleWriter().write(kinds);
}

class ModuleWriter {
  readonly #names = new Names(RESERVED);
  readonly #declarations: string[] = [];
  #usesDraft = false;

  write(kinds: ServedKind[]): string {
    // Kinds choose their names before any interface does, and main versions before the others.
    const names = new Map<ServedKind, string>();
    for (const kind of kinds.toSorted((a, b) => Number(b.isMain) - Number(a.isMain))) {
      const name = kind.isMain ? kind.kind : `${kind.kind} ${kind.version}`;
      names.set(kind, this.#names.take(name, `${kind.group.split(".")[0]} ${name}`));
    }
    for (const kind of kinds) this.#declareKind(kind, names.get(kind) as string);
    const imports = `import { ${this.#usesDraft ? "type Draft, " : ""}defineKind, type ObjectOf } from "trimtab";`;
    return `// Made by \`trimtab generate types\`. Do not edit.\n${[imports, ...this.#declarations].join("\n\n")}\n`;
  }

  #declareKind({ group, version, kind, plural, namespaced, deprecation, shape }: ServedKind, name: string): void {
    const slot = this.#declarations.push("") - 1;
    const hasFields = [...shape.fields.keys()].some((field) => !IDENTITY.includes(field));
    // A kind's type omits keys from its body, and with an index signature that would lose every named field.
    const root = { ...shape, isResource: false, ...(hasFields && { keepsUnknown: false, element: undefined }) };
    const body = this.#declareInterface(root, `${name}Body`, name);
    const definition = Object.entries({ apiVersion: `${group}/${version}`, kind, plural, namespaced });
    this.#declarations[slot] = [
      ...docComment(shape.description, { deprecated: deprecation }),
      `export const ${name} = defineKind<${body}>({`,
      ...definition.map(([key, value]) => `  ${key}: ${literal(value)},`),
      "});",
      `export type ${name} = ObjectOf<typeof ${name}>;`,
    ].join("\n");
  }

  /** `kindName` is given for a kind's body, whose identity the kind supplies. */
  #declareInterface(shape: Shape, candidate: string, kindName?: string): string {
    const name = this.#names.take(candidate);
    const slot = this.#declarations.push("") - 1;
    const members: string[][] = [];
    if (shape.isResource) {
      this.#usesDraft = true;
      members.push(["apiVersion: string;", "kind: string;", 'metadata?: Draft<object>["metadata"];']);
    }
    for (const [key, field] of shape.fields) {
      if ((kindName || shape.isResource) && IDENTITY.includes(key)) continue;
      const type = this.#choicesOf(field, (kindName ?? name) + (pascalCase(key) || "Field")).join(" | ");
      members.push([
        ...docComment(field.description, { default: defaultOf(field) }),
        `${propertyName(key)}${shape.required.has(key) ? "" : "?"}: ${type};`,
      ]);
    }
    if (shape.keepsUnknown || shape.element) members.push(["[key: string]: unknown;"]);
    const lines = members.flat().map((line) => `  ${line}\n`);
    this.#declarations[slot] = `export interface ${name} {${lines.length > 0 ? "\n" : ""}${lines.join("")}}`;
    return name;
  }

  /** The members of the union that is the shape's type. */
  #choicesOf(shape: Shape, name: string): string[] {
    const choices = this.#choicesButNull(shape, name);
    return shape.isNullable && choices[0] !== "unknown" ? [...choices, "null"] : choices;
  }

  #choicesButNull(shape: Shape, name: string): string[] {
    const { type, element } = shape;
    if (type === undefined) return ["unknown"];
    if (type === "array") {
      const items = this.#choicesOf(element as Shape, `${name}Item`);
      return [items.length > 1 ? `(${items.join(" | ")})[]` : `${items[0]}[]`];
    }
    if (type === "object") {
      if (shape.fields.size > 0 || shape.isResource) return [this.#declareInterface(shape, name)];
      // The server drops every field of an object that names none and keeps none.
      const values = element ? this.#choicesOf(element, `${name}Value`) : [shape.keepsUnknown ? "unknown" : "never"];
      return [`{ [key: string]: ${values.join(" | ")} }`];
    }
    const values = shape.enum.filter((it) => it !== null);
    // A bigint does not fit, since no literal of type number has its value.
    const fits = (value: unknown): boolean => SCALARS[type].includes(typeof value);
    return values.length > 0 && values.every(fits) ? [...new Set(values.map(literal))] : SCALARS[type];
  }
}

function defaultOf({ default: value }: Shape): string | undefined {
  if (value === undefined) return undefined;
  return typeof value === "object" ? inspect(value, { breakLength: Infinity, compact: true }) : literal(value);
}
