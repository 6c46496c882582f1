/**
 * Closes a connection that sends a request before its last one is answered. No Kubernetes client does that, and Node
 * would parse and queue such requests without limit.
 */
import type { IncomingMessage, ServerResponse } from "node:http";
import type { Socket } from "node:net";

const TWO_REQUESTS = /\n\r?\n./s;

const lastResponses = new WeakMap<Socket, ServerResponse>();

/** No route takes a body, so any bytes after a blank line are another request. */
function screen(this: Socket, chunk: Buffer): void {
  if (!TWO_REQUESTS.test(chunk.toString("latin1"))) return;
  // Node's parser gets this chunk next, even on a closed connection. It then stops at the first byte.
  chunk.fill(0);
  this.destroy();
}

/** Call this after the HTTP server has been given the connection. */
export function watchForPipelining(socket: Socket): void {
  // Only `on` makes the server read through events, where a listener can come before its parser.
  socket.on("data", screen).off("data", screen).prependListener("data", screen);
}

/** Gives whether the request may be served. A request to upgrade has no response, and ends the watch. */
export function isInTurn({ socket }: IncomingMessage, response: ServerResponse | undefined): boolean {
  if (lastResponses.get(socket)?.writableEnded === false) socket.destroy();
  if (response) lastResponses.set(socket, response);
  else socket.off("data", screen);
  return !socket.destroyed;
}
