import type { Context, Index, Manager, Pod, Watched } from "../../index.ts";
import { cannotGive, fieldOf, type RuntimeInfo, resourceOf } from "./downward.ts";
import { expand } from "./expand.ts";
import { LinkedService, variablesOf } from "./service-variables.ts";
import { SizeLimit } from "./size-limit.ts";
import { Sources } from "./sources.ts";

type Container = NonNullable<Pod["spec"]>["containers"][number];
type Variable = NonNullable<Container["env"]>[number];

/** A variable's name may have any printable ASCII character except "=". */
const VALID_NAME = /^[ -<>-~]+$/;

interface EnvContext extends RuntimeInfo {
  warn(reason: string, message: string): void;
}

/** Turns a pod's env into plain names and values, and fills them into its commands. */
export class Environments {
  readonly #apiService: Watched<LinkedService>;
  readonly #inNamespace: Index<LinkedService>;

  constructor(manager: Manager) {
    // The API server's Service has a watch of its own, since the manager may watch only another namespace.
    this.#apiService = manager.watch(LinkedService.where({ namespace: "default", fields: "metadata.name=kubernetes" }));
    this.#inNamespace = manager.watch(LinkedService).index(({ metadata }) => metadata.namespace);
  }

  async resolve(pod: Pod, { client, yieldIfBusy }: Context, envContext: EnvContext): Promise<Pod> {
    const { metadata, spec } = pod;
    if (!spec) return pod;
    const services = [
      ...this.#apiService.list(),
      ...(spec.enableServiceLinks === false ? [] : this.#inNamespace.get(metadata.namespace ?? "")),
    ];
    const resolver = new Resolver(
      pod,
      new Sources(client, metadata.namespace, envContext.warn),
      envContext,
      yieldIfBusy,
    );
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
  readonly #envContext: EnvContext;
  readonly #yieldIfBusy: () => Promise<void>;
  readonly #sizeLimit = new SizeLimit("variables");

  constructor(pod: Pod, sources: Sources, envContext: EnvContext, yieldIfBusy: () => Promise<void>) {
    this.#pod = pod;
    this.#sources = sources;
    this.#envContext = envContext;
    this.#yieldIfBusy = yieldIfBusy;
  }

  /** Gives every container this Service's variables. */
  async link(service: LinkedService): Promise<void> {
    await this.#yieldIfBusy();
    for (const [name, value] of variablesOf(service)) {
      this.#sizeLimit.addEntry(name, value);
      this.#links.set(name, value);
    }
  }

  async container(container: Container): Promise<Container> {
    const sizeLimit = this.#sizeLimit;
    const values = new Map<string, string>();
    const filled = (text: string): string => expand(text, (name) => sizeLimit.addText(values.get(name)));
    await this.#yieldIfBusy();
    for (const [name, value] of this.#links) {
      sizeLimit.addEntry();
      values.set(name, value);
    }
    for (const { configMapRef, secretRef, prefix = "" } of container.envFrom ?? []) {
      const data = await this.#sources.all(secretRef ? "Secret" : "ConfigMap", secretRef ?? configMapRef ?? {});
      await this.#yieldIfBusy();
      let invalid: string | undefined;
      for (const [key, value] of data ?? []) {
        sizeLimit.addEntry(prefix, key, value);
        if (VALID_NAME.test(prefix + key)) values.set(prefix + key, value);
        else invalid ??= JSON.stringify(prefix + key);
      }
      if (invalid)
        this.#envContext.warn("InvalidEnvironmentVariableNames", `names such as ${invalid} were left out of env`);
    }
    for (const { name, value = "", valueFrom } of container.env ?? []) {
      await this.#yieldIfBusy();
      sizeLimit.addEntry(name);
      const found = valueFrom ? sizeLimit.addText(await this.#valueFrom(valueFrom, container)) : filled(value);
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
    if (fieldRef) return fieldOf(this.#pod, fieldRef.fieldPath, this.#envContext);
    if (resourceFieldRef) return resourceOf(this.#pod, container, resourceFieldRef, this.#envContext);
    throw cannotGive(`a ${Object.keys(source)}`, "a virtual node does not have that source");
  }
}
