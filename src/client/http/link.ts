import { ConnectionError, messageOf } from "../../api/errors.ts";
import type { WireRequest, WireResponse } from "../transport.ts";

export type LinkRequest = Omit<WireRequest, "headers"> & { headers: Record<string, string | string[]> };

/** One way of carrying requests: an HTTP/2 connection, or a pool of HTTP/1.1 ones. */
export interface Link {
  readonly hasRoom: boolean;
  readonly isClosed: boolean;
  send(request: LinkRequest): Promise<WireResponse>;
  close(): void;
}

export function connectionLost(server: URL, error: unknown, maybeSent = true): ConnectionError {
  if (error instanceof ConnectionError) return error;
  return new ConnectionError(`lost the connection to ${server.origin}: ${messageOf(error)}`, { maybeSent });
}
