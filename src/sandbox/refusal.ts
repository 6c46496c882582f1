import type { Status } from "../api/errors.ts";
import { type Resource, resourceName } from "../api/view.ts";
import { formatJson } from "../documents/json.ts";

/** Thrown anywhere in the server, and sent as a Status. */
export class Refusal extends Error {
  readonly status: Status & { details?: { group?: string } };

  constructor(code: number, reason: string | undefined, message: string, details?: Refusal["status"]["details"]) {
    super(message);
    this.status = { message, reason, details, code };
  }

  toJSON(): object {
    return { kind: "Status", apiVersion: "v1", metadata: {}, status: "Failure", ...this.status };
  }
}

/** One thing wrong with one field. */
export interface Fault {
  field: string;
  problem: keyof typeof PROBLEMS;
  detail?: string | undefined;
}

const PROBLEMS = {
  Required: "Required value",
  Invalid: "Invalid value",
  TypeInvalid: "Invalid value",
  NotSupported: "Unsupported value",
  Duplicate: "Duplicate value",
  Forbidden: "Forbidden",
  NotFound: "Not found",
  TooLong: "Too long",
  TooMany: "Too many",
};

export const required = (field: string): Fault => ({ field, problem: "Required" });

export function fault(field: string, value: unknown, why: string, problem: Fault["problem"] = "Invalid"): Fault {
  return { field, problem, detail: `${(formatJson(value) ?? "null").slice(0, 200)}: ${why}` };
}

export function detailsOf({ group, plural }: Resource, name: string): { name: string; group?: string; kind: string } {
  return { name, group: group || undefined, kind: plural };
}

export function invalid({ group, kind }: Pick<Resource, "group" | "kind">, name: string, faults: Fault[]): Refusal {
  const causes = faults.slice(0, 100).map(({ field, problem, detail }) => ({
    reason: `FieldValue${problem}`,
    message: PROBLEMS[problem] + (detail ? `: ${detail}` : ""),
    field,
  }));
  const listed = causes.map(({ field, message }) => `${field}: ${message}`).join(", ");
  const message = `${kind}${group && `.${group}`} "${name}" is invalid: ${causes.length > 1 ? `[${listed}]` : listed}`;
  return new Refusal(422, "Invalid", message, { name, group: group || undefined, kind, causes });
}

export function badRequest(message: string): Refusal {
  return new Refusal(400, "BadRequest", message);
}

export function notFound(resource: Resource, name: string): Refusal {
  return new Refusal(404, "NotFound", `${resourceName(resource)} "${name}" not found`, detailsOf(resource, name));
}

export function conflict(resource: Resource, name: string, why: string): Refusal {
  const message = `Operation cannot be fulfilled on ${resourceName(resource)} "${name}": ${why}`;
  return new Refusal(409, "Conflict", message, detailsOf(resource, name));
}

export function forbidden(
  resource: Resource,
  name: string,
  why: string,
  cause?: { reason: string; field: string },
): Refusal {
  const details = { ...detailsOf(resource, name), causes: cause && [{ ...cause, message: why }] };
  return new Refusal(403, "Forbidden", `${resourceName(resource)} "${name}" is forbidden: ${why}`, details);
}

export function methodNotAllowed(what: string): Refusal {
  return new Refusal(405, "MethodNotAllowed", `the server does not allow ${what}`, {});
}

/** For what a real server would do, and the sandbox cannot. */
export function unsupported(what: string): Refusal {
  return new Refusal(501, "NotImplemented", `the sandbox does not support ${what}`);
}
