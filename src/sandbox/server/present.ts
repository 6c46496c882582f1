import { project, withoutManagedFields } from "../../api/fields.ts";
import type { Clock } from "../../time/clock.ts";
import type { ApiObject } from "../json.ts";
import type { Column, ServedKind } from "../kinds/rules.ts";
import { Refusal } from "../refusal.ts";
import { decodeCustom, withoutDefaults } from "../schema/decode.ts";
import type { Schema } from "../schema/schema.ts";
import type { Call } from "./request.ts";

const META = "meta.k8s.io/v1";

export interface ListMeta {
  resourceVersion: string;
  continue?: string | undefined;
  remainingItemCount?: number | undefined;
}

function through(schema: Schema, object: ApiObject): ApiObject {
  return {
    ...(decodeCustom({ ...object, metadata: undefined }, schema, "", []) as ApiObject),
    metadata: object.metadata,
  };
}

/** Prunes the fields that the storage version does not have. */
export function asStored({ storageSchema }: ServedKind, object: ApiObject): ApiObject {
  return storageSchema ? through(storageSchema, object) : object;
}

/** A custom resource is read with today's defaults of its storage version, and then pruned to the version asked for. */
export function asServed(kind: ServedKind, object: ApiObject): ApiObject {
  if (!kind.isCustom) return object;
  const served = through(kind.storageSchema ? withoutDefaults(kind.schema) : kind.schema, asStored(kind, object));
  return { ...served, apiVersion: kind.resource.apiVersion };
}

/** Gives objects the form that the Accept header asks for: whole, metadata alone, or kubectl's table. */
export class Presenter {
  readonly form: "whole" | "metadata" | "table";
  readonly #call: Call;
  readonly #clock: Clock;

  constructor(call: Call, clock: Clock) {
    const accept = String(call.request.headers.accept || "*/*");
    const chosen = accept.split(",").find((type) => /^\s*(application\/json|\*\/\*|application\/\*)/.test(type));
    if (!chosen) throw new Refusal(406, "NotAcceptable", `the sandbox answers only in application/json, not ${accept}`);
    this.form = chosen.includes("as=Table")
      ? "table"
      : chosen.includes("as=PartialObjectMetadata")
        ? "metadata"
        : "whole";
    this.#call = call;
    this.#clock = clock;
  }

  object(object: ApiObject): object {
    if (this.form === "table") return this.list([object], { resourceVersion: object.metadata.resourceVersion });
    const { keeps } = this.#call.request;
    const shown = this.form === "metadata" ? metadataOf(object) : asServed(this.#call.kind, object);
    return keeps === true ? withoutManagedFields(shown) : keeps ? (project(shown, keeps) as object) : shown;
  }

  list(objects: ApiObject[], metadata: ListMeta): object {
    const { kind } = this.#call;
    if (this.form === "table") {
      return this.#table(
        objects.map((object) => asServed(kind, object)),
        metadata,
      );
    }
    const items = objects.map((object) => this.object(object));
    if (this.form === "metadata") return { kind: "PartialObjectMetadataList", apiVersion: META, metadata, items };
    const untyped = (item: object): object =>
      kind.isCustom ? item : { ...item, apiVersion: undefined, kind: undefined };
    return { kind: kind.listKind, apiVersion: kind.resource.apiVersion, metadata, items: items.map(untyped) };
  }

  #table(objects: ApiObject[], metadata: ListMeta): object {
    const columns = columnsOf(this.#call.kind);
    const ageOf = (timestamp: string | undefined): string =>
      timestamp ? formatAge(this.#clock.now() - Date.parse(timestamp)) : "<unknown>";
    const included = this.#call.query.get("includeObject");
    return {
      kind: "Table",
      apiVersion: META,
      metadata,
      columnDefinitions: columns.map(({ name, isWide }) => {
        return {
          name,
          type: "string",
          format: name === "Name" ? "name" : "",
          description: "",
          priority: Number(!!isWide),
        };
      }),
      rows: objects.map((object) => ({
        cells: columns.map(({ cell }) => cell(object, ageOf) ?? "<none>"),
        object: included === "None" ? null : included === "Object" ? object : metadataOf(object),
      })),
    };
  }
}

function metadataOf({ metadata }: ApiObject): ApiObject {
  return { kind: "PartialObjectMetadata", apiVersion: META, metadata };
}

function columnsOf({ columns = [], isCustom }: ServedKind): Column<ApiObject>[] {
  const has = (name: string): boolean => columns.some((column) => column.name === name);
  if (has("Name") && !isCustom) return columns;
  const name: Column<ApiObject> = { name: "Name", cell: ({ metadata }) => metadata.name };
  const age: Column<ApiObject> = { name: "Age", cell: ({ metadata }, ageOf) => ageOf(metadata.creationTimestamp) };
  return has("Age") || (isCustom && columns.length > 0) ? [name, ...columns] : [name, ...columns, age];
}

/** Formats an age as kubectl does: in two units while the count of the larger unit is small. */
function formatAge(milliseconds: number): string {
  const seconds = Math.max(0, Math.floor(milliseconds / 1000));
  const [minutes, hours, days] = [60, 3600, 86_400].map((unit) => Math.floor(seconds / unit)) as [
    number,
    number,
    number,
  ];
  const rest = (amount: number, unit: string): string => (amount > 0 ? `${amount}${unit}` : "");
  if (minutes < 2) return `${seconds}s`;
  if (hours < 3) return `${minutes}m${minutes < 10 ? rest(seconds % 60, "s") : ""}`;
  if (days < 2) return `${hours}h${hours < 8 ? rest(minutes % 60, "m") : ""}`;
  return `${days}d${days < 8 ? rest(hours % 24, "h") : ""}`;
}
