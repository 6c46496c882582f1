import { once } from "node:events";
import { createServer } from "node:net";
import fc from "fast-check";
import { expect, test, vi } from "vitest";
import * as z from "zod";
import { listen } from "../../../../test/support/servers.ts";
import { VirtualClock } from "../../../time/virtual-clock.ts";
import { Endpoint } from "./endpoint.ts";
import { readObject, readRows } from "./json-reply.ts";

const OK = "HTTP/1.1 200 OK\r\n";

/** Sends a request to a server that answers it by `reply(socket)`. Resolves once the server has been reached. */
async function ask(reply, scheme = "HTTP") {
  const clock = new VirtualClock();
  const server = createServer((socket) => socket.once("data", () => [reply(socket), server.emit("asked")]));
  const { port, sockets } = await listen(server);
  const endpoint = new Endpoint({ scheme, serverName: "db", requestTimeout: 1000 }, { clock });
  const outcome = endpoint.send({ host: "127.0.0.1", port }, "GET", "/").catch(({ message }) => message);
  await once(server, "asked");
  return { outcome, clock, isClosed: () => vi.waitFor(() => expect(sockets.size).toBe(0), 10_000) };
}

const endlessly = (head, text) => (socket) => {
  const pump = () => {
    while (socket.writable && socket.write(text.repeat(1000)));
  };
  socket.on("drain", pump).write(head);
  pump();
};

test.for([
  ["nothing", () => {}],
  ["nothing to a TLS handshake", () => {}, "HTTPS"],
  ["half of its headers", (socket) => socket.write(OK)],
  ["only that it is working", (socket) => socket.write("HTTP/1.1 102 Processing\r\n\r\n")],
  ["half of its body", (socket) => socket.write(`${OK}Content-Length: 2\r\n\r\na`)],
])("a request ends at its timeout, and its connection too, if the server sends %s", async ([, reply, scheme]) => {
  const { outcome, clock, isClosed } = await ask(reply, scheme);
  await clock.advance(1000);
  expect(await outcome).toBe("GET / failed: no answer in 1s");
  await isClosed();
});

test.for([
  [
    "an upgrade",
    (socket) => socket.write("HTTP/1.1 101 Go\r\nConnection: Upgrade\r\nUpgrade: x\r\n\r\n"),
    "another protocol",
  ],
  ["interim replies without end", endlessly("", "HTTP/1.1 102 Processing\r\n\r\n"), "over 100 interim replies"],
  ["headers without end", endlessly(OK, "a: b\r\n"), "Header overflow"],
  ["a body without end", endlessly(`${OK}\r\n`, "a".repeat(100)), "over 32 MiB"],
  ["a body that is cut short", (socket) => socket.end(`${OK}Content-Length: 2\r\n\r\na`), "aborted"],
])("a request fails with no wait, and its connection ends, on %s", async ([, reply, words]) => {
  const { outcome, isClosed } = await ask(reply);
  expect(await outcome).toContain(words);
  await isClosed();
});

const inPieces = (text, size) => async (read) => {
  for (let at = 0; at < text.length; at += size) await read(text.slice(at, at + size));
};
async function rowsIn(text, size) {
  const rows = [];
  await readRows(inPieces(text, size), z.object({ node: z.string() }), new VirtualClock(), (it) => rows.push(it));
  return rows;
}

test("a table gives every row however its reply is split, and a table that is cut short is an error", async () => {
  const node = fc.string({ unit: fc.constantFrom("a", "},{", '"', "\\", "]") }).map((it) => `${it}.`);
  const check = async (rows, size, cut) => {
    const text = JSON.stringify(rows);
    expect(await rowsIn(text, size)).toEqual(rows);
    await expect(rowsIn(text.slice(0, cut % text.length), size)).rejects.toThrow("not as Elasticsearch documents");
  };
  await fc.assert(
    fc.asyncProperty(
      fc.array(fc.record({ node }, { noNullPrototype: true })),
      fc.integer({ min: 1, max: 40 }),
      fc.nat(),
      check,
    ),
  );
});

test("a table may be long, but no row or other reply may be over 256 KiB", async () => {
  expect(await rowsIn(JSON.stringify(Array(30_000).fill({ node: "a" })), 65_536)).toHaveLength(30_000);
  const deep = "[".repeat(300_000);
  await expect(rowsIn(deep, 65_536)).rejects.toThrow("over 256 KiB");
  await expect(readObject(inPieces(deep, 65_536), z.unknown(), new VirtualClock())).rejects.toThrow("over 256 KiB");
});
