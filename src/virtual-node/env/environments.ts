import type { Context, Index, Manager, Pod, Watched } from "../../index.ts";
import { cannotGive, type Facts, fieldOf, resourceOf } from "./downward.ts";
import { expand } from "./expand.ts";
import { LinkedService, variablesOf } from "./service-variables.ts";
import { Sources } from "./sources.ts";

type Container = NonNullable<Pod["spec"]>["containers"][number];
type Variable = NonNullable<Container["env"]>[number];

/** Printable ASCII but for "=". */
const VALID_NAME = /^[ -<>-~]+$/;
/** Each reference can double a value, so a small pod could fill the memory. Linux starts no process with this much. */
const LARGEST_ENV = 16 * 1024 * 1024;

interface Scene extends Facts {
  warn(reason: string, message: string): void;
}

/** Turns a pod's env into plain names and values, and fills them into its commands. */
export class Environments {
  readonly #apiService: Watched<LinkedService>;
  readonly #inNamespace: Index<LinkedService>;

  constructor(manager: Manager) {
    // By itself, since the manager may watch only another namespace.
    this.#apiService = manager.watch(LinkedService.where({ namespace: "default", fields: "metadata.name=kubernetes" }));
    this.#inNamespace = manager.watch(LinkedService).index(({ metadata }) => metadata.namespace);
  }

  async resolve(pod: Pod, { client }: Context, scene: Scene): Promise<Pod> {
    const { metadata, spec } = pod;
    if (!spec) return pod;
    const services = [
      ...this.#apiService.list(),
      ...(spec.enableServiceLinks === false ? [] : this.#inNamespace.get(metadata.namespace ?? "")),
    ];
    const links = new Map(services.flatMap((service) => [...variablesOf(service)]));
    const resolver = new Resolver(pod, links, new Sources(client, metadata.namespace, scene.warn), scene);
    const resolved = { ...spec };
    for (const list of ["initContainers", "containers", "ephemeralContainers"] as const) {
      const containers: Container[] = [];
      for (const container of spec[list] ?? []) containers.push(await resolver.container(container));
      if (spec[list]) resolved[list] = containers;
    }
    return { ...pod, spec: resolved };
  }
}

class Resolver {
  readonly #pod: Pod;
  readonly #links: ReadonlyMap<string, string>;
  readonly #sources: Sources;
  readonly #scene: Scene;
  #size = 0;

  constructor(pod: Pod, links: ReadonlyMap<string, string>, sources: Sources, scene: Scene) {
    this.#pod = pod;
    this.#links = links;
    this.#sources = sources;
    this.#scene = scene;
  }

  async container(container: Container): Promise<Container> {
    const values = new Map<string, string>();
    const filled = (text: string): string =>
      expand(text, (name) => this.#counted(values.get(name) ?? this.#links.get(name)));
    for (const { configMapRef, secretRef, prefix = "" } of container.envFrom ?? []) {
      const data = await this.#sources.all(secretRef ? "Secret" : "ConfigMap", secretRef ?? configMapRef ?? {});
      for (const [key, value] of data ?? []) {
        if (VALID_NAME.test(prefix + key)) values.set(prefix + key, this.#counted(value));
        else this.#scene.warn("InvalidEnvironmentVariableNames", `${JSON.stringify(prefix + key)} was left out of env`);
      }
    }
    for (const { name, value = "", valueFrom } of container.env ?? []) {
      const found = valueFrom ? this.#counted(await this.#valueFrom(valueFrom, container)) : filled(value);
      if (found !== undefined) values.set(name, found);
    }
    const env = Array.from(new Map([...this.#links, ...values]), ([name, value]) => ({ name, value }));
    const { command, args } = container;
    return { ...container, env, envFrom: [], command: command?.map(filled), args: args?.map(filled) };
  }

  async #valueFrom(source: NonNullable<Variable["valueFrom"]>, container: Container): Promise<string | undefined> {
    const { configMapKeyRef, secretKeyRef, fieldRef, resourceFieldRef } = source;
    if (configMapKeyRef) return this.#sources.one("ConfigMap", configMapKeyRef);
    if (secretKeyRef) return this.#sources.one("Secret", secretKeyRef);
    if (fieldRef) return fieldOf(this.#pod, fieldRef.fieldPath, this.#scene);
    if (resourceFieldRef) return resourceOf(this.#pod, container, resourceFieldRef, this.#scene);
    throw cannotGive(`a ${Object.keys(source)}`, "a virtual node does not have that source");
  }

  #counted<Value extends string | undefined>(value: Value): Value {
    this.#size += value?.length ?? 0;
    if (this.#size > LARGEST_ENV) throw cannotGive("more than 16 MiB of values", "that is the limit for a pod");
    return value;
  }
}
