import { type Client, ConfigMap, type KubeObject, messageOf, Secret } from "../../index.ts";
import { checkSourceCount } from "../pods/limits.ts";
import { PodError } from "../pods/problem.ts";
import { ENV_REASON } from "./downward.ts";
import { SizeLimit } from "./size-limit.ts";

export type SourceKind = "ConfigMap" | "Secret";

export interface Reference {
  name?: string | undefined;
  optional?: boolean | undefined;
}

const DATA = { ConfigMap: ConfigMap.select({ data: true }), Secret: Secret.select({ data: true }) };

/** Reads the ConfigMaps and Secrets that one pod names, each once. */
export class Sources {
  readonly #client: Client;
  readonly #namespace: string | undefined;
  readonly #warn: (reason: string, message: string) => void;
  readonly #reads = new Map<string, ReadonlyMap<string, string> | undefined>();
  readonly #sizeLimit = new SizeLimit("keys in ConfigMaps and Secrets");

  constructor(client: Client, namespace: string | undefined, warn: (reason: string, message: string) => void) {
    this.#client = client;
    this.#namespace = namespace;
    this.#warn = warn;
  }

  /** The object's data. Undefined if the reference is optional and the object does not exist. */
  async all(kind: SourceKind, reference: Reference): Promise<ReadonlyMap<string, string> | undefined> {
    const key = `${kind} ${reference.name ?? ""}`;
    if (!this.#reads.has(key)) this.#reads.set(key, await this.#read(kind, reference));
    return this.#reads.get(key) ?? this.#missing(`${kind}NotFound`, reference, `${key} was not found`);
  }

  async one(kind: SourceKind, reference: Reference & { key: string }): Promise<string | undefined> {
    const { name, key } = reference;
    const data = await this.all(kind, reference);
    return (
      data && (data.get(key) ?? this.#missing(`${kind}KeyNotFound`, reference, `${kind} ${name} has no key ${key}`))
    );
  }

  async #read(kind: SourceKind, reference: Reference): Promise<Map<string, string> | undefined> {
    checkSourceCount(this.#reads.size + 1);
    const target = { name: reference.name ?? "", namespace: this.#namespace };
    // A failed read is an error even for an optional reference: a pod that starts without a value that exists would run
    // wrongly for all its life.
    const object = await this.#client
      .find<{ data?: Record<string, string> } & KubeObject>(DATA[kind], target)
      .catch((error) => {
        throw new PodError(messageOf(error), ENV_REASON, `FailedToRead${needOf(reference)}${kind}`);
      });
    if (!object) return undefined;
    const data = new Map<string, string>();
    for (const [key, stored] of Object.entries(object.data ?? {})) {
      const value = kind === "Secret" ? Buffer.from(stored, "base64").toString() : stored;
      this.#sizeLimit.addEntry(key, value);
      data.set(key, value);
    }
    return data;
  }

  #missing(what: string, reference: Reference, message: string): undefined {
    if (!reference.optional) throw new PodError(message, ENV_REASON, needOf(reference) + what);
    this.#warn(needOf(reference) + what, message);
  }
}

function needOf({ optional }: Reference): string {
  return optional ? "Optional" : "Mandatory";
}
