/** An HTTP server for callers who are not authenticated, on which no caller can cost the process much. */
import { createServer as createHttpServer, type IncomingMessage, type ServerResponse } from "node:http";
import { createServer, type Server, type Socket } from "node:net";
import { Duplex } from "node:stream";
import { ConnectionLimit } from "./connection-limit.ts";

const MOST_CONNECTIONS = 256;
const LONGEST_HEAD = 16_384;
const LONGEST_SILENCE = 10_000;
const END_OF_HEAD = "\r\n\r\n";

export type Handler = (request: IncomingMessage, response: ServerResponse, socket: Socket) => void;

/**
 * Answers one request on each connection, and then closes it. Node's own server builds every request that a caller
 * has pipelined before any of our code can refuse them, so it is shown only the head of the first.
 */
export function createOneRequestServer(handle: Handler): { server: Server; close(): void } {
  const open = new Set<Socket>();
  const limit = new ConnectionLimit();
  const sockets = new WeakMap<Duplex, Socket>();
  const parser = createHttpServer((request, response) => {
    handle(request, response.setHeader("connection", "close"), sockets.get(request.socket) as Socket);
  });
  const server = createServer({ allowHalfOpen: true }, (socket) => {
    limit.add(socket, MOST_CONNECTIONS);
    open.add(socket);
    socket.setTimeout(LONGEST_SILENCE, () => socket.destroy());
    socket.on("error", () => {}).on("close", () => open.delete(socket));
    const stream = firstHeadOf(socket);
    sockets.set(stream, socket);
    parser.emit("connection", stream);
  });
  return {
    server,
    close() {
      server.close();
      for (const socket of open) socket.destroy();
    },
  };
}

/** A stream that writes to the socket, and from which only the head of the socket's first request can be read. */
function firstHeadOf(socket: Socket): Duplex {
  const stream = new Duplex({
    read() {},
    write: (chunk, _encoding, done) => void socket.write(chunk, done),
    final: (done) => void socket.end(done),
    destroy(error, done) {
      socket.destroy();
      done(error);
    },
  });
  let head = "";
  const onData = (chunk: Buffer): void => {
    const searchFrom = head.length - END_OF_HEAD.length;
    head += chunk.toString("latin1", 0, LONGEST_HEAD);
    const end = head.indexOf(END_OF_HEAD, searchFrom);
    if (end === -1 && head.length < LONGEST_HEAD) return;
    socket.off("data", onData).pause();
    if (end === -1) socket.end("HTTP/1.1 431 Request Header Fields Too Large\r\nconnection: close\r\n\r\n");
    else stream.push(head.slice(0, end + END_OF_HEAD.length), "latin1");
  };
  socket.on("data", onData).on("close", () => stream.destroy());
  return stream.on("finish", () => stream.destroy());
}
