import { CustomResourceDefinition } from "../../api/kinds.ts";
import { type Resource, resourceName } from "../../api/view.ts";
import type { Clock, Random } from "../../time/clock.ts";
import { formatTime } from "../../time/timestamps.ts";
import type { ApiObject } from "../json.ts";
import { type DefinitionOptions, kindsDefinedBy } from "../kinds/custom.ts";
import { builtInKinds } from "../kinds/index.ts";
import type { ServedKind, ServerContext } from "../kinds/rules.ts";
import { Table, Versions } from "./table.ts";

export interface RegistryOptions extends DefinitionOptions {
  /** For a rehearsal's speed: watches skip JSON, and pods get no `managedFields` until they are applied. */
  isLean?: boolean | undefined;
}

/** The kinds that are served, and their objects. */
export class Registry implements ServerContext {
  readonly clock: Clock;
  readonly random: Random;
  readonly isLean: boolean;
  readonly versions = new Versions();
  /** By `apiVersion/plural`. */
  readonly #kinds = new Map<string, ServedKind>();
  /** By `plural.group`: all versions of a resource share their objects. */
  readonly #tables = new Map<string, Table>();

  constructor(clock: Clock, random: Random, { isLean = false, ...options }: RegistryOptions) {
    this.isLean = isLean;
    this.clock = clock;
    this.random = random;
    for (const kind of builtInKinds(options)) this.#serve(kind);
    this.table(CustomResourceDefinition.resource).watchers.add({
      changed: ({ key, object }) => this.#redefine(key, object as CustomResourceDefinition | undefined),
      end: () => {},
    });
  }

  get kinds(): ServedKind[] {
    return [...this.#kinds.values()];
  }

  kind({ apiVersion, plural }: Pick<Resource, "apiVersion" | "plural">): ServedKind | undefined {
    return this.#kinds.get(`${apiVersion}/${plural}`);
  }

  table(resource: Resource): Table {
    return this.#tables.get(resourceName(resource)) as Table;
  }

  now(): string {
    return formatTime(this.clock.now());
  }

  all(name: string, namespace?: string): Iterable<ApiObject> {
    return this.#tables.get(name)?.scan(namespace) ?? [];
  }

  crash(error: Error): void {
    for (const table of this.#tables.values()) table.crash(error);
  }

  /** Gives a function that puts every object and the version counter back as they are now. */
  backUp(): () => void {
    const { latest } = this.versions;
    const saved = new Map(Array.from(this.#tables, ([name, table]) => [name, table.backUp()]));
    return () => {
      this.versions.latest = latest;
      for (const [name, table] of this.#tables) table.restore(saved.get(name));
      const definitions = this.table(CustomResourceDefinition.resource);
      for (const name of [...this.#tables.keys()]) {
        this.#redefine(name, definitions.get({ name }) as CustomResourceDefinition | undefined);
      }
    };
  }

  #serve(kind: ServedKind): void {
    const { resource } = kind;
    this.#kinds.set(`${resource.apiVersion}/${resource.plural}`, kind);
    if (!this.table(resource)) this.#tables.set(resourceName(resource), new Table(this.versions, this.clock));
  }

  #redefine(name: string, definition: CustomResourceDefinition | undefined): void {
    for (const [key, { resource, isCustom }] of this.#kinds) {
      if (isCustom && resourceName(resource) === name) this.#kinds.delete(key);
    }
    for (const kind of definition ? kindsDefinedBy(definition) : []) if (!this.kind(kind.resource)) this.#serve(kind);
    // Open watches decode by the old schema, so they are ended, and their clients reconnect.
    for (const watcher of this.#tables.get(name)?.watchers ?? []) watcher.end();
  }
}
