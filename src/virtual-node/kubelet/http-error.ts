import { TrimtabError } from "../../index.ts";
import { InvalidInputError, WorkloadNotFoundError } from "../provider.ts";

/** A refusal, with its status code. */
export class HttpError extends TrimtabError {
  readonly code: number;

  constructor(code: number, message: string, options?: ErrorOptions) {
    super(message, options);
    this.code = code;
  }
}

export function codeFor(error: unknown): number {
  if (error instanceof HttpError) return error.code;
  if (error instanceof WorkloadNotFoundError) return 404;
  return error instanceof InvalidInputError ? 400 : 500;
}
