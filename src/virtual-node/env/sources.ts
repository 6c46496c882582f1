import { type Client, ConfigMap, messageOf, Secret } from "../../index.ts";
import { PodError } from "../pods/workload.ts";
import { ENV_REASON } from "./downward.ts";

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
  readonly #reads = new Map<string, Promise<{ data?: Record<string, string> } | undefined>>();

  constructor(client: Client, namespace: string | undefined, warn: (reason: string, message: string) => void) {
    this.#client = client;
    this.#namespace = namespace;
    this.#warn = warn;
  }

  /** Undefined if it is optional and does not exist. */
  async all(kind: SourceKind, reference: Reference): Promise<Map<string, string> | undefined> {
    const { name = "" } = reference;
    const key = `${kind} ${name}`;
    if (!this.#reads.has(key))
      this.#reads.set(key, this.#client.find(DATA[kind], { name, namespace: this.#namespace }));
    // Even for an optional one: a pod that starts without a value that exists would run wrongly for all its life.
    const object = await this.#reads.get(key)?.catch((error) => {
      throw new PodError(messageOf(error), ENV_REASON, `FailedToRead${needOf(reference)}${kind}`);
    });
    if (!object) return this.#missing(`${kind}NotFound`, reference, `${key} was not found`);
    const decode = (value: string): string => (kind === "Secret" ? Buffer.from(value, "base64").toString() : value);
    return new Map(Object.entries(object.data ?? {}).map(([key, value]) => [key, decode(value)]));
  }

  async one(kind: SourceKind, reference: Reference & { key: string }): Promise<string | undefined> {
    const { name, key } = reference;
    const data = await this.all(kind, reference);
    return (
      data && (data.get(key) ?? this.#missing(`${kind}KeyNotFound`, reference, `${kind} ${name} has no key ${key}`))
    );
  }

  #missing(what: string, reference: Reference, message: string): undefined {
    if (!reference.optional) throw new PodError(message, ENV_REASON, needOf(reference) + what);
    this.#warn(needOf(reference) + what, message);
  }
}

function needOf({ optional }: Reference): string {
  return optional ? "Optional" : "Mandatory";
}
