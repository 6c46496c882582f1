import { isBuiltIn } from "../../api/built-in.ts";
import type { Frozen } from "../../api/frozen.ts";
import { type KubeObject, keyOf, type ObjectMeta, type Target } from "../../api/objects.ts";
import { controllerOf, refersTo } from "../../api/owners.ts";
import { including, type View } from "../../api/view.ts";
import type { Cache } from "../../cache/cache.ts";
import type { Watched } from "../../cache/watched.ts";
import type { Outcome } from "../../queue/work-queue.ts";
import type { Duration, DurationCheck } from "../../time/duration.ts";
import type { Act, Verb } from "../rights/rights.ts";
import { BlockedOwners } from "./blocked-owners.ts";
import type { Context } from "./context.ts";
import type { Blueprint, Controller, ControllerOptions, Source } from "./controller.ts";
import { Finalizer } from "./finalizer.ts";
import type { ObjectContext } from "./object-context.ts";
import { type Finalizing, runForObject, type Step } from "./object-run.ts";
import type { Predicate } from "./predicates.ts";

/** What a builder needs from the manager. */
export interface Host {
  /** The namespace and name of the Lease, if there is one. */
  lease: string | undefined;
  cache: Cache;
  watch(view: View): Watched;
  require(view: View, act: Act): void;
  inShard<V extends View>(view: V): V;
  /** `subject` is the view whose objects it reconciles, if any. */
  register(blueprint: Blueprint, subject: View | undefined): Controller;
}

export interface WatchOptions<T> {
  /** Leaves out the changes for which it gives false. */
  when?: Predicate<Frozen<T>> | undefined;
}

/** What to reconcile: objects, references to objects, or keys. */
export type Targets = Target | string | undefined | readonly (Target | string)[];

/** `After` is there only to keep the compiler from widening a literal such as `"10m"` to `string`. */
type Reconciliation<After extends Duration = Duration> = Promise<Outcome<After>> | Outcome<After>;

type RequeueAfterOf<Result> = Result extends { requeueAfter?: infer After } ? After : never;
type RequeueCheck<Result> = DurationCheck<RequeueAfterOf<Awaited<Result>>>;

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
    targetsOf: (object: Frozen<Other>) => Targets,
    { when }: WatchOptions<NoInfer<Other>> = {},
  ): this {
    const keysOf = (object: KubeObject): string[] =>
      [targetsOf(object as Frozen<Other>) ?? []]
        .flat()
        .map((target) => (typeof target === "string" ? target : keyOf(target)));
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
  reconcile<After extends Duration, Result extends Reconciliation<After>>(
    reconcile: ((key: string, context: Context) => Result) & RequeueCheck<Result>,
  ): Controller {
    return this.finish(reconcile);
  }
}

export type Reconciler<Whole, Seen, Result = Reconciliation> = (
  object: Frozen<Seen>,
  context: ObjectContext<Whole>,
) => Result;

/** A controller for the objects of one view. */
export class ControllerBuilder<Whole, Seen extends KubeObject> extends Builder {
  readonly #controller: string;
  readonly #when: Predicate<Frozen<Seen>> | undefined;
  /** As the author gave it. `#view` also has the shard's selector. */
  readonly #givenView: View<Whole, Seen>;
  readonly #view: View<Whole, Seen>;
  readonly #blocked = new BlockedOwners();
  #finalizing: Finalizing | undefined;

  constructor(
    host: Host,
    name: string,
    view: View<Whole, Seen>,
    { when, ...options }: ControllerOptions & WatchOptions<Seen>,
  ) {
    super(host, name, options);
    this.#controller = name;
    this.#givenView = view;
    this.#view = host.inShard(view);
    this.#when = when;
    // A custom resource's status is its controller's to write. That of a built-in kind is mostly someone else's.
    if (!isBuiltIn(view.resource)) this.mayNeed(view, ["patch"], "status");
  }

  /**
   * When one of these objects changes, reconciles the object that controls it. It also declares the rights to `apply` them.
   *
   * @example
   * manager.controller(Website).owns(Deployment).owns(Service, { when: generationChanged }).reconcile(reconcile);
   */
  owns<Child extends KubeObject>(view: View<unknown, Child>, options?: WatchOptions<NoInfer<Child>>): this {
    const { resource } = this.#view;
    const concernedBy = (child: KubeObject & { metadata: ObjectMeta }): Targets => {
      const owner = controllerOf(child);
      const blocked = this.#blocked.take(child);
      if (!owner || !refersTo(owner, resource)) return blocked;
      return [...blocked, { name: owner.name, namespace: resource.namespaced ? child.metadata.namespace : undefined }];
    };
    this.mayNeed(view, ["create", "patch"]);
    // Where the server guards owner references, as OpenShift's does, setting one takes this right.
    this.mayNeed(this.#view, ["update"], "finalizers");
    return this.watches(including(view, { metadata: { ownerReferences: true } }), concernedBy, options);
  }

  /**
   * Adds the finalizer before the first reconcile. Once the object is deleted, `cleanUp` runs in the reconcile's
   * place, and the finalizer goes when it returns without asking for a requeue. It may run more than once.
   * It also runs for an object that has left the view's filter by then.
   *
   * @example
   * manager.controller(Website).finalizer("example.com/dns", (site) => dns.remove(site.spec.host)).reconcile(reconcile);
   */
  finalizer<After extends Duration, Result extends Reconciliation<After>>(
    name: string,
    cleanUp: Reconciler<Whole, Seen, Result> & RequeueCheck<Result>,
  ): this {
    if (this.#finalizing) throw new TypeError(`controller ${this.#controller} already has a finalizer`);
    const finalizer = new Finalizer(name, this.#givenView, this.#controller, this.host.lease);
    const view = including(this.#view, finalizer.fields);
    const watched = this.host.watch(view);
    const strays = finalizer.strays && this.host.watch(this.host.inShard(finalizer.strays));
    const keysOf = (object: KubeObject): string[] => [keyOf(object)];
    const awaitsCleanUp = (object: KubeObject): boolean => finalizer.awaitsCleanUp(object);
    // These are apart from the author's `when`, which must not leave an object stuck.
    this.listen({ watched, keysOf, when: awaitsCleanUp, skipsDeletions: true });
    if (strays) {
      this.listen({ watched: strays, keysOf, when: awaitsCleanUp, skipsDeletions: true });
      // Either watch can be the first to hear, so an object is also looked at as it leaves the filter.
      this.listen({ watched, keysOf, when: (object) => !watched.has(object) });
    }
    this.#finalizing = { finalizer, cleanUp: cleanUp as unknown as Step, view, watched, strays };
    return this.needs(this.#view, ["patch"]);
  }

  /** Gets the cached object. It is not called for one that no longer exists: to act on a deletion, use a finalizer. */
  reconcile<After extends Duration, Result extends Reconciliation<After>>(
    reconcile: Reconciler<Whole, Seen, Result> & RequeueCheck<Result>,
  ): Controller {
    const view = this.#view;
    const watched = this.host.watch(view);
    this.listen({
      watched,
      keysOf: (object) => [keyOf(object)],
      when: this.#when as Source["when"],
      skipsDeletions: true,
    });
    const parts = {
      view,
      watched,
      reconcile: reconcile as unknown as Step,
      finalizing: this.#finalizing,
      cache: this.host.cache,
      blocked: this.#blocked,
      reporterFor: (object: KubeObject) => controller.about(view, object),
    };
    const controller: Controller = this.finish((key, context) => runForObject(parts, key, context), watched, view);
    return controller;
  }
}
