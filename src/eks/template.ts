/** The properties of CloudFormation's AWS::EKS::Cluster. */
import { Document, isMap, isScalar, type YAMLMap } from "yaml";
import { InputError } from "../api/errors.ts";
import { nestedFrom } from "../api/objects.ts";
import { readDocument } from "../documents/read.ts";

import type { Checked } from "./check.ts";
import { PROVISIONED_ONLY, STANDARD } from "./limits.ts";
import { entriesOf, NAMES, nested, PARAMETERS, type Values } from "./parameters.ts";

const WHAT = "the template";
const CLUSTER = "AWS::EKS::Cluster";

const capitalised = (path: string[]): string[] => path.map((step) => step[0]?.toUpperCase() + step.slice(1));

/** Leaves out the parameters that the standard tier fixes, since that tier may refuse even their defaults. */
function toSend({ values, tier }: Checked): Values {
  const fixed: readonly string[] = tier === STANDARD ? PROVISIONED_ONLY : [];
  const sent = entriesOf(values).filter(([name]) => !fixed.includes(name));
  const spelt = sent.map(([name, it]) => [
    name,
    Array.isArray(it) ? it.map(({ name, weight }) => ({ Name: name, Weight: weight })) : it,
  ]);
  return Object.fromEntries(spelt);
}

const asText = (value: unknown): unknown =>
  JSON.parse(JSON.stringify(value), (_key, it) => (typeof it === "number" ? String(it) : it));

export function propertiesOf(checked: Checked): Record<string, unknown> {
  return nested(toSend(checked), ({ wire }) => capitalised(wire));
}

/** A template of the user's own. Whatever we do not set stays as it is, comments and functions too. */
export class Template {
  readonly #file: string;
  readonly #text: string;
  readonly #document: Document;
  readonly #properties: string[];

  private constructor(file: string, text: string, document: Document, resource: string | undefined) {
    this.#file = file;
    this.#text = text;
    this.#document = document;
    const all = this.#document.get("Resources");
    const ids = (isMap(all) ? all.items : []).flatMap(({ key, value }) =>
      isMap(value) && value.get("Type") === CLUSTER ? String(key) : [],
    );
    const [id, other] = ids.filter((it) => it === (resource ?? it));
    if (id === undefined || other !== undefined) {
      const wanted = resource === undefined ? "exactly one resource" : `a resource ${resource}`;
      throw new InputError(
        `${WHAT} ${file} must have ${wanted} of type ${CLUSTER}, and has ${ids.join(", ") || "none"}. --resource chooses one`,
      );
    }
    this.#properties = ["Resources", id, "Properties"];
  }

  static async read(file: string, resource: string | undefined): Promise<Template> {
    // Every scalar of the tree is text, so each is written back as it was typed: 1.30 does not become 1.3.
    const { text, tree = new Document() } = await readDocument(file, WHAT);
    return new Template(file, text, tree, resource);
  }

  /** The cluster's Kubernetes version, unless a function gives it. */
  get version(): string | undefined {
    return /^\d+\.\d+$/.exec(String(this.#document.getIn([...this.#properties, "Version"])))?.[0];
  }

  /** Whether a function gives the tier, which only CloudFormation will then know. */
  get hasUnknownTier(): boolean {
    return !this.values.tier && this.#document.hasIn([...this.#properties, ...capitalised(PARAMETERS.tier.wire)]);
  }

  /** The values that the template has as plain scalars. */
  get values(): Values {
    const found = NAMES.flatMap((name) => {
      const node = this.#document.getIn([...this.#properties, ...capitalised(PARAMETERS[name].wire)], true);
      const value = isScalar(node) && !node.tag ? PARAMETERS[name].type.safeParse(String(node.value)).data : undefined;
      return value === undefined ? [] : [[name, value]];
    });
    return Object.fromEntries(found);
  }

  /** The template's text, in its own format, with these values set. */
  with(checked: Checked): string {
    const changes = entriesOf(toSend(checked)).map(([name, value]) => ({
      path: [...this.#properties, ...capitalised(PARAMETERS[name].wire)],
      value,
    }));
    const { tier, values, limits } = checked;
    const conflict = PROVISIONED_ONLY.find(
      (name) =>
        tier === STANDARD &&
        values.tier &&
        this.values[name] !== undefined &&
        this.values[name] !== limits.defaults[name],
    );
    if (conflict)
      throw new InputError(
        `${WHAT} ${this.#file} sets ${capitalised(PARAMETERS[conflict].wire).join(".")}, which the standard tier fixes: remove it`,
      );
    if (changes.length === 0) return this.#text;
    for (const { path } of changes) this.#checkPath(path);
    if (!/^\s*\{\s*"/.test(this.#text)) {
      const document = this.#document.clone();
      for (const { path, value } of changes) document.setIn(path, document.createNode(asText(value)));
      return document.toString({ lineWidth: 0, flowCollectionPadding: false });
    }
    // Numbers pass through as marked text, so that 1.30 and long ids stay as they were typed.
    const marked = this.#text.replace(/"(?:[^"\\]|\\.)*"|(-?\d[\d.eE+-]*)/g, (token, number) =>
      number ? `"\\u0000${number}"` : token,
    );
    const json = nestedFrom(
      changes.map(({ path, value }) => [path, value]),
      JSON.parse(marked),
    );
    return `${JSON.stringify(json, null, 2).replace(/"\\u0000([\d.eE+-]+)"/g, "$1")}\n`;
  }

  /** A block that a function or an alias stands for cannot take a key. */
  #checkPath(path: string[]): void {
    const isPlain = (map: YAMLMap): boolean =>
      !map.tag && !map.anchor && !map.items.some(({ key }) => /^(Ref$|Fn::|<<$)/.test(String(key)));
    for (let length = this.#properties.length; length < path.length; length++) {
      const node = this.#document.getIn(path.slice(0, length), true);
      if (node === undefined || (isMap(node) && isPlain(node))) continue;
      throw new InputError(
        `cannot merge into ${WHAT} ${this.#file}: ${path.slice(0, length).join(".")} is not a plain map`,
      );
    }
  }
}
