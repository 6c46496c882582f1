import { type Fields, type FieldsOf, IDENTITY_FIELDS, type OnlyFieldsOf, type Selected, unionOf } from "./fields.ts";
import type { KubeObject, Namespaced, Ref, Stored } from "./objects.ts";
import { escapeFieldValue, formatSelector, type LabelSelector, parseSelector } from "./selectors.ts";

/** Where a kind lives in the API. */
export interface Resource {
  /** `v1`, or `group/version`. */
  readonly apiVersion: string;
  readonly group: string;
  readonly kind: string;
  readonly plural: string;
  readonly namespaced: boolean;
  readonly optional?: KindDefinition["optional"];
}

/** Narrows a list or a watch, on the server. */
export interface Filter {
  namespace?: string | undefined;
  labels?: LabelSelector | undefined;
  /** A field selector, such as `"spec.nodeName=a"`. */
  fields?: string | undefined;
}

export interface Query {
  readonly namespace?: string | undefined;
  readonly labelSelector?: string | undefined;
  readonly fieldSelector?: string | undefined;
}

/** Some fields of some objects of one kind. `Whole` is the kind's type, and `Seen` is what reads give. */
export class View<Whole = unknown, Seen extends KubeObject = KubeObject> {
  /** Carries the types. It does not exist at run time. */
  declare readonly types: { whole: Whole; seen: Seen };
  readonly resource: Resource;
  /** `true` for whole objects. */
  readonly fields: true | Fields;
  readonly query: Query;

  /** @internal */
  constructor(resource: Resource, fields: true | Fields = true, query: Query = {}) {
    this.resource = resource;
    this.fields = fields;
    this.query = query;
  }

  /**
   * A view that reads only these fields, and each object's identity, and whose type has no others. It replaces an
   * earlier selection. A list is selected like one of its items, and a map, such as the labels, only whole.
   *
   * Its objects have no `apiVersion` or `kind`, so they can be patched but never sent back with `update`.
   *
   * @example
   * const Placed = Pod.select({ spec: { nodeName: true, containers: { image: true } } });
   * const nodeName = (await client.get(Placed, pod)).spec?.nodeName;
   */
  select<Self extends View, const F extends FieldsOf<Self["types"]["whole"]>>(
    this: Self,
    fields: F & OnlyFieldsOf<Self["types"]["whole"], F>,
  ): View<Whole, Selected<Whole, F>> {
    const { apiVersion: _apiVersion, kind: _kind, ...body } = fields as Fields;
    return new View(this.resource, unionOf(IDENTITY_FIELDS, body), this.query);
  }

  /**
   * A view that lists and watches only the objects that match, which the server picks. Selectors add to earlier ones,
   * and a namespace replaces an earlier one. It throws for a label selector that the server would refuse.
   *
   * Each distinct filter is another watch, so do not build one for each object in a reconcile: give `list` its options
   * instead. To a watch, an object that stops matching looks deleted.
   *
   * @example
   * const Running = Pod.where({ namespace: "shop", labels: { app: "web" }, fields: "status.phase=Running" });
   */
  where({ namespace, labels, fields }: Filter): View<Whole, Seen> {
    const both = (a: string | undefined, b: string | undefined): string | undefined => (a && b ? `${a},${b}` : a || b);
    if (namespace === "") throw new TypeError("a namespace cannot be empty: leave it out to mean all namespaces");
    return new View(this.resource, this.fields, {
      namespace: this.resource.namespaced ? (namespace ?? this.query.namespace) : undefined,
      labelSelector: both(this.query.labelSelector, labels && formatSelector(parseSelector(labels))) || undefined,
      fieldSelector: both(this.query.fieldSelector, fields) || undefined,
    });
  }
}

/** Whole objects of one kind. */
export type Kind<T extends KubeObject> = View<T, T>;

/** The type of the objects that a view gives. */
export type ObjectOf<V extends View> = V["types"]["seen"];

export interface KindDefinition {
  apiVersion: string;
  kind: string;
  plural: string;
  /** Default: true. */
  namespaced?: boolean;
  /** The kind's CRD may be installed later. Until then its controllers wait, the others run, and the log has the hint. */
  optional?: { hint: string };
}

/** The body of a kind that was defined with no type. */
export type UnknownBody = { spec?: unknown; status?: unknown };

/**
 * Names a kind that this package does not export, such as someone else's custom resource. `T` is its body, usually
 * `spec` and `status`.
 *
 * Nothing checks objects against `T`, and no CRD is made: for a kind of your own, use `defineResource`. A kind whose
 * objects are in no namespace needs `namespaced: false`.
 *
 * @example
 * const Certificate = defineKind<{ spec: { secretName: string } }>({
 *   apiVersion: "cert-manager.io/v1",
 *   kind: "Certificate",
 *   plural: "certificates",
 * });
 */
export function defineKind<T = UnknownBody>(definition: KindDefinition & { namespaced?: true }): Kind<Namespaced<T>>;
/** Names a kind whose objects are in no namespace, or whose scope is known only at run time. */
export function defineKind<T = UnknownBody>(definition: KindDefinition): Kind<Stored<T>>;
export function defineKind(definition: KindDefinition): View {
  const { apiVersion, kind, plural, namespaced = true, optional } = definition;
  return new View({ apiVersion, group: groupOf(apiVersion), kind, plural, namespaced, ...(optional && { optional }) });
}

export function groupOf(apiVersion: string): string {
  return apiVersion.slice(0, Math.max(0, apiVersion.indexOf("/")));
}

/** `pods`, `deployments.apps`: the name that kubectl and RBAC messages use. */
export function resourceName({ plural, group }: Resource): string {
  return group ? `${plural}.${group}` : plural;
}

/** Whether two resources hold the same objects. Versions are ignored, because they all serve the same objects. */
export function isSameResource(a: Resource, b: Resource): boolean {
  return a.group === b.group && a.plural === b.plural;
}

/** The same view with more fields. */
export function including<V extends View>(view: V, fields: Fields): V {
  return view.fields === true ? view : (new View(view.resource, unionOf(view.fields, fields), view.query) as V);
}

/** The words that follow a resource's name in a message, such as " in namespace shop". */
export function scopeOf({ namespaced }: Resource, namespace: string | undefined): string {
  return namespace ? ` in namespace ${namespace}` : namespaced ? " in all namespaces" : "";
}

/** The view of one object. Listing it reads that object from the server, with no right but `list`. */
export function onlyObject<V extends View>(view: V, { namespace, name }: Ref): V {
  return view.where({ namespace, fields: `metadata.name=${escapeFieldValue(name)}` }) as V;
}

/** The same fields of all objects of the kind. */
export function unfiltered<V extends View>({ resource, fields }: V): V {
  return new View(resource, fields) as V;
}

/** Only the identity of the view's objects. */
export function identitiesOf({ resource, query }: View): View {
  return new View(resource, IDENTITY_FIELDS, query);
}
