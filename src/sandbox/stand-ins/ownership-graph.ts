import { CustomResourceDefinition, defineKind, type Manager, type ObjectOf, type Pod } from "../../index.ts";

type Resource = Parameters<typeof defineKind>[0];

const viewOf = (resource: Resource) =>
  defineKind(resource).select({ metadata: { ownerReferences: true, finalizers: true } });

export type GraphView = ReturnType<typeof viewOf>;
export type OwnerReference = NonNullable<Pod["metadata"]["ownerReferences"]>[number];

export interface Vertex {
  view: GraphView;
  object: ObjectOf<GraphView>;
}

const groupKind = ({ apiVersion, kind }: Pick<Resource, "apiVersion" | "kind">): string =>
  `${apiVersion.replace(/\/?[^/]*$/, "")}/${kind}`;

/** Who owns whom, across every kind, custom ones included as they come and go. */
export class OwnershipGraph {
  readonly #manager: Manager;
  readonly #onChange: (vertex: Vertex, wasDeleted: boolean, formerOwners: OwnerReference[]) => void;
  readonly #views = new Map<string, GraphView>();
  readonly #goneKinds = new Set<string>();
  readonly #vertices = new Map<string, Vertex>();
  readonly #dependents = new Map<string, Set<string>>();

  constructor(
    manager: Manager,
    builtIn: Resource[],
    onChange: (vertex: Vertex, wasDeleted: boolean, formerOwners: OwnerReference[]) => void,
  ) {
    this.#manager = manager;
    this.#onChange = onChange;
    for (const resource of builtIn) this.#follow(resource);
    manager.watch(CustomResourceDefinition).onChange(({ type, object: { spec } }) => {
      const version = spec.versions.find(({ served }) => served);
      const resource = {
        ...spec.names,
        apiVersion: `${spec.group}/${version?.name}`,
        namespaced: spec.scope === "Namespaced",
      };
      const old = this.#views.get(groupKind(resource));
      const isServed = type !== "deleted" && version;
      if (isServed && old?.resource.apiVersion === resource.apiVersion) return;
      if (old) this.#drop(old, type === "deleted");
      if (isServed) this.#follow(resource);
    });
  }

  get(uid: string): Vertex | undefined {
    return this.#vertices.get(uid);
  }

  dependentsOf(uid: string): Vertex[] {
    return [...(this.#dependents.get(uid) ?? [])].flatMap((dependent) => this.#vertices.get(dependent) ?? []);
  }

  viewFor(reference: OwnerReference): GraphView | undefined {
    return this.#views.get(groupKind(reference));
  }

  /** The kind's definition was deleted, and all its objects with it. */
  isKindGone(reference: OwnerReference): boolean {
    return this.#goneKinds.has(groupKind(reference));
  }

  #follow(resource: Resource): void {
    const view = viewOf(resource);
    this.#views.set(groupKind(resource), view);
    this.#manager.watch(view).onChange(({ type, object }) => this.#record({ view, object }, type === "deleted"));
  }

  #drop(view: GraphView, areObjectsGone: boolean): void {
    this.#manager.unwatch(view);
    this.#views.delete(groupKind(view.resource));
    if (!areObjectsGone) return;
    this.#goneKinds.add(groupKind(view.resource));
    for (const vertex of this.#vertices.values()) if (vertex.view === view) this.#record(vertex, true);
  }

  #record(vertex: Vertex, wasDeleted: boolean): void {
    const { uid, ownerReferences = [] } = vertex.object.metadata;
    const formerOwners = this.#vertices.get(uid)?.object.metadata.ownerReferences ?? [];
    for (const owner of formerOwners) {
      const siblings = this.#dependents.get(owner.uid);
      if (siblings?.delete(uid) && siblings.size === 0) this.#dependents.delete(owner.uid);
    }
    if (wasDeleted) this.#vertices.delete(uid);
    else this.#vertices.set(uid, vertex);
    for (const owner of wasDeleted ? [] : ownerReferences) {
      this.#dependents.set(owner.uid, (this.#dependents.get(owner.uid) ?? new Set<string>()).add(uid));
    }
    this.#onChange(vertex, wasDeleted, formerOwners);
  }
}
