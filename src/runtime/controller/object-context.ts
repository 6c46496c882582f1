import type { Condition } from "../../api/conditions.ts";
import type { Draft, KubeObject } from "../../api/objects.ts";
import type { View } from "../../api/view.ts";
import { type ApplyOptions, Children, type ChildrenOptions } from "./children.ts";
import type { Context } from "./context.ts";
import type { Reporter } from "./reporter.ts";

/** The type of the status of a kind's objects. */
export type StatusOf<Whole> = Whole extends { status?: infer Status } ? NonNullable<Status> : never;

/** A kind whose type names no field of its status may well have conditions. One whose status is `never` has none. */
type ConditionSupport<Whole> = Whole extends { status?: infer Status }
  ? [NonNullable<Status>] extends [never]
    ? "unsupported"
    : [keyof NonNullable<Status>] extends [never]
      ? "supported"
      : "conditions" extends keyof NonNullable<Status>
        ? "supported"
        : "unsupported"
  : "supported";

/** A condition, if the kind's status can hold it. This is a look-up so that generic code can still give one. */
export type ConditionFor<Whole> = {
  supported: Condition;
  unsupported: Condition & { "this kind's status has no conditions, so the server would drop them": never };
}[ConditionSupport<Whole>];

/** Some fields of a status. Each is given whole, or as `undefined` or `null` to remove it. */
export type StatusUpdate<Status> = { [Name in keyof Status]?: Status[Name] | null | undefined };

/** A context with helpers for the object being reconciled. */
export interface ObjectContext<Whole = unknown> extends Context, Reporter {
  /**
   * Makes a child match the draft, by forced server-side apply, with the reconciled object as its controller.
   * Its name and namespace default to the owner's.
   *
   * It changes only an object that this owner made. For any other it records a Warning and throws a NotOwnedError,
   * unless `adopt` is set and that object has no controller. It makes and adopts nothing for an owner that is being
   * deleted: see `confirmOwner`. In a clean-up such an apply is a dry run, with a Warning.
   *
   * @example
   * await apply(Secret, { stringData: { user: "admin" } });
   * await apply(Service, { metadata: { name: "legacy" }, spec: { ports: [{ port: 80 }] } }, { adopt: true });
   */
  apply<Child, Seen extends KubeObject>(
    view: View<Child, Seen>,
    draft: NoInfer<Partial<Draft<Child>>>,
    options?: ApplyOptions,
  ): Promise<Seen>;
  /**
   * Asks the server whether the reconciled object may still be given children, which `apply` does for you.
   * If the object is being deleted it throws an OwnerDeletedError, which ends the reconcile and is no failure.
   *
   * @example
   * const metadata = { generateName: "snapshot-", namespace: site.metadata.namespace };
   * await confirmOwner();
   * await client.create(ConfigMap, { metadata: withController(metadata, Website.resource, site.metadata) });
   */
  confirmOwner(): Promise<void>;
  /**
   * Makes each of these fields of the status end as given, and sets the conditions, in one write. Other fields stay.
   * It writes nothing if the status is already as given. If someone else has changed the object meanwhile, it throws
   * a ConflictError, and the reconcile runs again. The server drops a field that the CRD's schema lacks.
   *
   * @example
   * await setStatus({ replicas: 3, url: undefined }, { type: "Ready", status: "True", reason: "Up" });
   */
  setStatus(status: StatusUpdate<StatusOf<Whole>>, ...conditions: ConditionFor<Whole>[]): Promise<void>;
  /**
   * Sets one of `status.conditions`, for the generation being reconciled. It writes nothing if the condition is
   * already as given, and moves `lastTransitionTime` only when its status changes. The reason must be one word.
   * A view with `select` must select `status.conditions`.
   *
   * @example
   * await setCondition({ type: "Ready", status: "False", reason: "ImageMissing", message: "spec.image is not set" });
   */
  setCondition(condition: ConditionFor<Whole>): Promise<void>;
}

/** Adds to the context in place, since a copy would run its lazy getters. */
export function withObjectHelpers(context: Context, options: ChildrenOptions): ObjectContext {
  const { owner: reconciled, reporter } = options;
  const children = new Children(options);
  const helpers: Omit<ObjectContext, keyof Context> = {
    apply: (view, draft, options) => children.apply(view, draft, options) as Promise<never>,
    confirmOwner: () => reconciled.confirmOwner(),
    setStatus: (status, ...conditions) => reconciled.setStatus(status, conditions),
    setCondition: (condition) => reconciled.setStatus({}, [condition]),
    ...reporter,
  };
  return Object.assign(context, helpers, { client: reconciled.followedClient });
}
