import type { Context, Index, Manager, Pod, Watched } from "../../index.ts";
import { Allowance } from "./allowance.ts";
import { cannotGive, type Facts, fieldOf, resourceOf } from "./downward.ts";
import { expand } from "./expand.ts";
import { LinkedService, variablesOf } from "./service-variables.ts";
import { Sources } from "./sources.ts";

type Container = NonNullable<Pod["spec"]>["containers"][number];
type Variable = NonNullable<Container["env"]>[number];

/** Printable ASCII but for "=". */
const VALID_NAME = /^[ -<>-~]+$/;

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

  async resolve(pod: Pod, { client, yieldIfBusy }: Context, scene: Scene): Promise<Pod> {
    const { metadata, spec } = pod;
    if (!spec) return pod;
    const services = [
      ...this.#apiService.list(),
      ...(spec.enableServiceLinks === false ? [] : this.#inNamespace.get(metadata.namespace ?? "")),
    ];
    const resolver = new Resolver(pod, new Sources(client, metadata.namespace, scene.warn), scene, yieldIfBusy);
    for (const service of services) await resolver.link(service);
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
  readonly #links = new Map<string, string>();
  readonly #sources: Sources;
  readonly #scene: Scene;
  readonly #yieldIfBusy: () => Promise<void>;
  readonly #allowance = new Allowance("variables");

  constructor(pod: Pod, sources: Sources, scene: Scene, yieldIfBusy: () => Promise<void>) {
    this.#pod = pod;
    this.#sources = sources;
    this.#scene = scene;
    this.#yieldIfBusy = yieldIfBusy;
  }

  /** Gives every container this Service's variables. */
  async link(service: LinkedService): Promise<void> {
    await this.#yieldIfBusy();
    for (const [name, value] of variablesOf(service)) {
      this.#allowance.addEntry(name, value);
      this.#links.set(name, value);
    }
  }

  async container(container: Container): Promise<Container> {
    const allowance = this.#allowance;
    const values = new Map<string, string>();
    const filled = (text: string): string => expand(text, (name) => allowance.addText(values.get(name)));
    await this.#yieldIfBusy();
    for (const [name, value] of this.#links) {
      allowance.addEntry();
      values.set(name, value);
    }
    for (const { configMapRef, secretRef, prefix = "" } of container.envFrom ?? []) {
      const data = await this.#sources.all(secretRef ? "Secret" : "ConfigMap", secretRef ?? configMapRef ?? {});
      await this.#yieldIfBusy();
      let invalid: string | undefined;
      for (const [key, value] of data ?? []) {
        allowance.addEntry(prefix, key, value);
        if (VALID_NAME.test(prefix + key)) values.set(prefix + key, value);
        else invalid ??= JSON.stringify(prefix + key);
      }
      if (invalid) this.#scene.warn("InvalidEnvironmentVariableNames", `names such as ${invalid} were left out of env`);
    }
    for (const { name, value = "", valueFrom } of container.env ?? []) {
      await this.#yieldIfBusy();
      allowance.addEntry(name);
      const found = valueFrom ? allowance.addText(await this.#valueFrom(valueFrom, container)) : filled(value);
      if (found !== undefined) values.set(name, found);
    }
    await this.#yieldIfBusy();
    const env = Array.from(values, ([name, value]) => ({ name, value }));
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
}
