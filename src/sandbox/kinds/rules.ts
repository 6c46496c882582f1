import type { Resource } from "../../api/view.ts";
import type { ApiObject } from "../json.ts";
import type { Fault } from "../refusal.ts";
import type { Schema } from "../schema/schema.ts";

/** What a kind's rules may ask of the server. */
export interface Surroundings {
  /** A timestamp. */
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
  /** What a change of raises the generation. Without it the kind has no generation. */
  intentOf?(object: T): unknown;
  /** For field selectors, beside name and namespace. */
  fields?: Record<string, (object: T) => unknown>;
  /** Between Name and Age, unless one of them is named Age. */
  columns?: Column<T>[];

  /** The writer owns what these fill in. */
  defaults?(object: T): void;
  /** What admission and the registry add, which no one owns. It may throw a Refusal. */
  prepare?(object: T, old: T | undefined, server: Surroundings): void;
  /** Not run for a write of the status. */
  validate?(object: T, old: T | undefined): Fault[];
}

/** A kind as it is served in one version. */
export interface ServedKind extends Rules {
  schema: Schema;
  /** Of a custom kind served in another version than it is stored in: the schema that it is stored by. */
  storageSchema?: Schema | undefined;
  isCustom: boolean;
  singular: string;
  listKind: string;
}
