import type { Resource } from "../../api/view.ts";
import type { ApiObject } from "../json.ts";
import type { Fault } from "../refusal.ts";
import type { Schema } from "../schema/schema.ts";

/** What a kind's rules may ask of the server. */
export interface ServerContext {
  /** The current time, as a timestamp. */
  now(): string;
  /** `name` is the plural, and the group if it has one: `deployments.apps`. */
  all(name: string, namespace?: string): Iterable<ApiObject>;
}

export interface Column<T> {
  name: string;
  /** Shown only with `-o wide`. */
  isWide?: boolean;
  cell(object: T, ageOf: (timestamp: string | undefined) => string): string | number | undefined;
}

/**
 * How the server treats one kind. The hooks run in the order given here.
 * Each may change the object's top level and metadata, and below that only what the request brought.
 */
export interface Rules<T = ApiObject> {
  resource: Resource;
  shortNames?: string[];
  categories?: string[];
  /** Default: a DNS subdomain. */
  nameForm?: "label" | "path";
  /** `status` is written only through its subresource. */
  hasStatus?: boolean;
  scale?: { specPath: string; statusPath: string; selectorOf(object: T): string | undefined };
  /** A PUT must carry a resource version. */
  needsVersion?: boolean;
  /** A PUT of a missing object creates it. */
  createsOnUpdate?: boolean;
  /** A delete answers with the object, not a Status. */
  returnsDeleted?: boolean;
  /** A change to the part that this returns raises the generation. A kind without `intentOf` has no generation. */
  intentOf?(object: T): unknown;
  /** The fields that a field selector can name, besides the name and namespace. */
  fields?: Record<string, (object: T) => unknown>;
  /** The columns of `kubectl get`. They go between Name and Age, unless one of them is itself named Age. */
  columns?: Column<T>[];

  /** Fills in defaults. The request's field manager owns the fields that this sets. */
  defaults?(object: T): void;
  /** Adds what admission and the registry would, which no field manager owns. It may throw a Refusal. */
  prepare?(object: T, old: T | undefined, server: ServerContext): void;
  /** Validation does not run for a write of the status. */
  validate?(object: T, old: T | undefined): Fault[];
}

/** A kind as it is served in one version. */
export interface ServedKind extends Rules {
  schema: Schema;
  /** The storage version's schema, if this is a custom kind that is served in another version. */
  storageSchema?: Schema | undefined;
  isCustom: boolean;
  singular: string;
  listKind: string;
}
