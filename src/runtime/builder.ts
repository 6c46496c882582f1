import { type KubeObject, keyOf, type ObjectMeta, type Target } from "../api/objects.ts";
import { controllerOf, refersTo } from "../api/owners.ts";
import { including, type View } from "../api/view.ts";
import type { Watched } from "../cache/watched.ts";
import type { Outcome } from "../queue/work-queue.ts";
import type { Context } from "./context.ts";
import type { Blueprint, Controller, ControllerOptions, Source } from "./controller.ts";
import { type ObjectContext, Reconciled } from "./object-context.ts";
import type { Predicate } from "./predicates.ts";
import type { Act, Verb } from "./rights.ts";

/** What a builder needs from the manager. */
export interface Host {
  watch(view: View): Watched;
  require(view: View, act: Act): void;
  inShard<V extends View>(view: V): V;
  /** `subject` is the view whose objects it reconciles, if any. */
  register(blueprint: Blueprint, subject: View | undefined): Controller;
}

export interface WatchOptions<T> {
  /** Leaves out the changes for which it gives false. */
  when?: Predicate<T> | undefined;
}

type Targets = Target | string | undefined | readonly (Target | string)[];

abstract class Builder {
  protected readonly host: Host;
  readonly #name: string;
  readonly #options: ControllerOptions;
  readonly #sources: Source[] = [];
  readonly #dependencies: Watched[] = [];

  constructor(host: Host, name: string, options: ControllerOptions) {
    this.host = host;
    this.#name = name;
    this.#options = options;
  }

  /** When one of these objects changes, reconciles whatever `targetsOf` gives for it, before and after. */
  watches<Other extends KubeObject>(
    view: View<unknown, Other>,
    targetsOf: (object: Other) => Targets,
    { when }: WatchOptions<NoInfer<Other>> = {},
  ): this {
    const keysOf = (object: KubeObject): string[] =>
      [targetsOf(object as Other) ?? []].flat().map((target) => (typeof target === "string" ? target : keyOf(target)));
    return this.listen({ watched: this.host.watch(view), keysOf, when: when as Source["when"] });
  }

  /** Caches these objects for the reconcile to read. Their changes trigger nothing. */
  reads(view: View): this {
    this.#dependencies.push(this.host.watch(view));
    return this;
  }

  /** Declares rights beyond list and watch, for `generate rbac`, and so that start-up fails clearly without them. */
  needs(view: View, verbs: Verb[], subresource?: string): this {
    for (const verb of verbs) this.host.require(view, { verb, subresource });
    return this;
  }

  /** Declares rights that only some objects call for. `generate rbac` grants them, and start-up goes on without. */
  mayNeed(view: View, verbs: Verb[], subresource?: string): this {
    for (const verb of verbs) this.host.require(view, { verb, subresource, isOptional: true });
    return this;
  }

  protected listen(source: Source): this {
    this.#sources.push(source);
    this.#dependencies.push(source.watched);
    return this;
  }

  protected finish(reconcile: Blueprint["reconcile"], primary?: Watched, subject?: View): Controller {
    const parts = { sources: this.#sources, dependencies: this.#dependencies };
    return this.host.register({ name: this.#name, options: this.#options, primary, reconcile, ...parts }, subject);
  }
}

/** A controller whose keys are any text, such as the name of a zone. */
export class KeyControllerBuilder extends Builder {
  reconcile(reconcile: (key: string, context: Context) => Promise<Outcome> | Outcome): Controller {
    return this.finish(reconcile);
  }
}

export type Reconciler<Whole, Seen> = (object: Seen, context: ObjectContext<Whole>) => Promise<Outcome> | Outcome;

/** A controller for the objects of one view. */
export class ControllerBuilder<Whole, Seen extends KubeObject> extends Builder {
  readonly #controller: string;
  readonly #when: Predicate<Seen> | undefined;
  #view: View<Whole, Seen>;
  #finalizer: { name: string; cleanUp: Reconciler<Whole, Seen> } | undefined;

  constructor(
    host: Host,
    name: string,
    view: View<Whole, Seen>,
    { when, ...options }: ControllerOptions & WatchOptions<Seen>,
  ) {
    super(host, name, options);
    this.#controller = name;
    this.#view = host.inShard(view);
    this.#when = when;
  }

  /** When one of these objects changes, reconciles the object that controls it. */
  owns<Child extends KubeObject>(view: View<unknown, Child>, options?: WatchOptions<NoInfer<Child>>): this {
    const { resource } = this.#view;
    const ownerOf = (child: { metadata: ObjectMeta }): Targets => {
      const owner = controllerOf(child);
      if (!owner || !refersTo(owner, resource)) return undefined;
      return { name: owner.name, namespace: resource.namespaced ? child.metadata.namespace : undefined };
    };
    // Where the server guards owner references, as OpenShift's does, setting one takes this right.
    this.mayNeed(this.#view, ["update"], "finalizers");
    return this.watches(including(view, { metadata: { ownerReferences: true } }), ownerOf, options);
  }

  /**
   * Adds the finalizer before the first reconcile. Once the object is deleted, `cleanUp` runs in the reconcile's
   * place, and the finalizer goes when it returns without asking for a requeue. It may run more than once.
   */
  finalizer(name: string, cleanUp: Reconciler<Whole, Seen>): this {
    if (this.#finalizer) throw new TypeError(`controller ${this.#controller} already has a finalizer`);
    this.#finalizer = { name, cleanUp };
    this.#view = including(this.#view, { metadata: { finalizers: true } });
    return this.needs(this.#view, ["patch"]);
  }

  /** Gets the cached object. It is not called for one that no longer exists: to act on a deletion, use a finalizer. */
  reconcile(reconcile: Reconciler<Whole, Seen>): Controller {
    const primary = this.host.watch(this.#view);
    const when: Predicate<Seen> = (object, previous) =>
      this.#awaitsCleanUp(object) || (this.#when?.(object, previous) ?? true);
    this.listen({
      watched: primary,
      keysOf: (object) => [keyOf(object)],
      when: when as Source["when"],
      skipsDeletions: true,
    });
    const run: Blueprint["reconcile"] = (key, context) => {
      const object = primary.get(key);
      if (!object) return undefined;
      const subject = { view: this.#view, reporter: controller.about(this.#view, object) };
      return this.#withFinalizer(new Reconciled(object, context, subject), reconcile);
    };
    const controller: Controller = this.finish(run, primary, this.#view);
    return controller;
  }

  /** No predicate may leave an object stuck on our finalizer. */
  #awaitsCleanUp({ metadata }: { metadata: ObjectMeta }): boolean {
    return !!this.#finalizer && !!metadata.deletionTimestamp && !!metadata.finalizers?.includes(this.#finalizer.name);
  }

  async #withFinalizer(reconciled: Reconciled, reconcile: Reconciler<Whole, Seen>): Promise<Outcome> {
    const call = (step: Reconciler<Whole, Seen>): Promise<Outcome> | Outcome =>
      step(reconciled.latest as Seen, reconciled.context as unknown as ObjectContext<Whole>);
    if (!this.#finalizer) return call(reconcile);
    const { name, cleanUp } = this.#finalizer;
    const finalizers = (): string[] => (reconciled.latest.metadata as ObjectMeta).finalizers ?? [];
    if (!reconciled.latest.metadata.deletionTimestamp) {
      if (!finalizers().includes(name)) await reconciled.setFinalizers([...finalizers(), name]);
      return call(reconcile);
    }
    if (!finalizers().includes(name)) return;
    const outcome = await call(cleanUp);
    if (outcome?.requeueAfter === undefined) await reconciled.setFinalizers(finalizers().filter((it) => it !== name));
    return outcome;
  }
}
