import { type Identity, keyOf } from "./objects.ts";

/** A failure whose message says all that a user needs. The CLI prints no stack for such an error. */
export class TrimtabError extends Error {
  override name = this.constructor.name;
}

/** A flag, file or option is wrong. Nothing was changed. */
export class InputError extends TrimtabError {}

/** An object's spec cannot be used, and its message names each field at fault. A reconcile that throws it is not retried. */
export class InvalidSpecError extends InputError {}

/** `apply` found an object of the child's name that the owner did not make. Nothing was changed. */
export class NotOwnedError extends TrimtabError {}

/** An object that is being deleted cannot be given a child: the garbage collector would delete that too. */
export class OwnerDeletedError extends TrimtabError {
  /** The owner's UID. */
  readonly uid: string;

  constructor(kind: string, owner: Identity) {
    super(`${kind} ${keyOf(owner)} is being deleted, so nothing can be made or adopted for it`);
    this.uid = owner.uid;
  }
}

/** No complete answer arrived. */
export class ConnectionError extends TrimtabError {
  /** False when the request cannot have reached the server. Otherwise a write may or may not have happened. */
  readonly maybeSent: boolean;

  constructor(message: string, { maybeSent = true, ...options }: ErrorOptions & { maybeSent?: boolean } = {}) {
    super(message, options);
    this.maybeSent = maybeSent;
  }
}

export class TimeoutError extends ConnectionError {}

/** The body of the server's refusals. */
export interface Status {
  code: number;
  reason?: string;
  message?: string;
  details?: {
    name?: string;
    kind?: string;
    uid?: string;
    retryAfterSeconds?: number;
    causes?: { reason?: string; message?: string; field?: string }[];
  };
}

/** The server refused a request. */
export class ApiError extends TrimtabError {
  readonly status: Status;

  /** `attempt` says what was tried, such as `delete pods default/web`. */
  constructor(attempt: string, status: Status) {
    super(`cannot ${attempt}: ${status.message || status.reason || "no reason given"} (HTTP ${status.code})`);
    this.status = status;
  }

  get code(): number {
    return this.status.code;
  }
}

export class UnauthorizedError extends ApiError {}
export class ForbiddenError extends ApiError {}
/** The API server itself said that the object or kind is missing. A 404 from a proxy is a plain ApiError. */
export class NotFoundError extends ApiError {}
export class AlreadyExistsError extends ApiError {}
/** The object changed, or was replaced, since it was read. */
export class ConflictError extends ApiError {}
/** The resource version or page token is too old. */
export class GoneError extends ApiError {}
export class InvalidError extends ApiError {}
export class TooManyRequestsError extends ApiError {}

const BY_CODE: Record<number, typeof ApiError> = {
  401: UnauthorizedError,
  403: ForbiddenError,
  409: ConflictError,
  410: GoneError,
  422: InvalidError,
  429: TooManyRequestsError,
};

export function apiError(attempt: string, status: Status): ApiError {
  if (status.reason === "NotFound") return new NotFoundError(attempt, status);
  if (status.reason === "AlreadyExists") return new AlreadyExistsError(attempt, status);
  return new (BY_CODE[status.code] ?? ApiError)(attempt, status);
}

export function messageOf(error: unknown): string {
  // A failed dial to a name with several addresses has only its parts' messages.
  if (error instanceof AggregateError && !error.message) return error.errors.map(messageOf).join("; ");
  return error instanceof Error ? error.message : String(error);
}
