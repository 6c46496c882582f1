import { ConnectionError } from "../api/errors.ts";
import type { Fields } from "../api/fields.ts";
import type { Signal } from "../time/scope.ts";
import type { WireEvent } from "./wire/format.ts";

export type Method = "GET" | "POST" | "PUT" | "PATCH" | "DELETE";

export interface WireRequest {
  method: Method;
  /** The path, with its query string. */
  path: string;
  /** The headers, with their names in lower case. */
  headers: Record<string, string>;
  body?: string | undefined;
  /** Who is asking, such as a controller's name. It is not sent. */
  flow: string;
  /** All that the caller will keep of each object. It is not sent, but a server in this process can leave out the rest. */
  keeps?: true | Fields | undefined;
  /** Call it at the last moment, after any wait for credentials or a connection. It throws to forbid the request. */
  beforeSend?: (() => void) | undefined;
  /** Ends the request at any stage, the reading of its body included. */
  signal: Signal;
}

export interface WireResponse {
  status: number;
  headers: Record<string, string | string[] | undefined>;
  body: AsyncIterable<Buffer>;
  /** @internal A server in this process may give a watch's events, cut to `keeps`, in place of the body. */
  events?: AsyncIterable<WireEvent[]> | undefined;
}

/** The connection stopped answering, so no one knows for how long the server has been away. */
export class DeadConnectionError extends ConnectionError {}

/** The only way to the API server. It fails with a ConnectionError, or with the signal's reason. */
export interface Transport {
  /** The server, for messages and metrics. */
  readonly host: string;
  send(request: WireRequest): Promise<WireResponse>;
  /** Frees its connections. A later `send` opens new ones. */
  close(): void;
}

export async function* bodyOf(content: string | Buffer): AsyncGenerator<Buffer> {
  yield Buffer.from(content);
}

export async function readBody({ body }: Pick<WireResponse, "body">): Promise<Buffer> {
  const chunks: Buffer[] = [];
  for await (const chunk of body) chunks.push(chunk);
  return chunks.length === 1 ? (chunks[0] as Buffer) : Buffer.concat(chunks);
}
