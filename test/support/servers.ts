import { once } from "node:events";
import { createServer as createHttpServer } from "node:http";
import { createSecureServer } from "node:http2";
import { createServer as createHttpsServer } from "node:https";
import { connect, createServer } from "node:net";
import { generate } from "selfsigned";
import { onTestFinished } from "vitest";

export async function certificate(name, { ca, altNames, isCa = !ca } = {}) {
  const extensions = altNames
    ? [
        {
          name: "subjectAltName",
          altNames: altNames.map((it) => (/^[\d.]+$|:/.test(it) ? { type: 7, ip: it } : { type: 2, value: it })),
        },
      ]
    : [{ name: "basicConstraints", cA: isCa }];
  const { cert, private: key } = await generate([{ name: "commonName", value: name }], {
    keyType: "ec",
    algorithm: "sha256",
    ca,
    extensions,
  });
  return { cert, key };
}

/** Listens on loopback until the test ends, and keeps count of its connections. */
export async function listen(server, host = "127.0.0.1") {
  const sockets = new Set();
  const state = { sockets, connections: 0 };
  server.on("connection", (socket) => {
    state.connections++;
    sockets.add(socket.on("error", () => {}).on("close", () => sockets.delete(socket)));
  });
  await once(server.listen(0, host), "listening");
  onTestFinished(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  return Object.assign(state, { port: server.address().port });
}

export function tlsServer(protocol, options, handler, host) {
  const server = protocol === "h2" ? createSecureServer(options, handler) : createHttpsServer(options, handler);
  return listen(
    server.on("sessionError", () => {}),
    host,
  );
}

function join(a, b) {
  for (const [from, to] of [
    [a, b],
    [b, a],
  ])
    from
      .on("error", () => {})
      .on("close", () => to.destroy())
      .pipe(to);
}

/** An HTTP proxy that sends every tunnel to one loopback port, whatever host was asked for. */
export async function connectProxy(port) {
  const asked = [];
  const server = createHttpServer().on("connect", ({ url, headers }, socket) => {
    asked.push({ url, authorization: headers["proxy-authorization"] });
    socket.write("HTTP/1.1 200 OK\r\n\r\n");
    join(socket, connect(port, "127.0.0.1"));
  });
  return Object.assign(await listen(server), { asked });
}

/** As `connectProxy`, for SOCKS5 with no password. */
export function socksProxy(port) {
  return listen(
    createServer(async (socket) => {
      await once(socket, "data");
      socket.write(Buffer.from([5, 0]));
      await once(socket, "data");
      socket.write(Buffer.from([5, 0, 0, 1, 0, 0, 0, 0, 0, 0]));
      join(socket, connect(port, "127.0.0.1"));
    }),
  );
}

/** A TCP relay to a loopback port. `freeze` silences the open connections, with no FIN or RST. New ones work. */
export async function relay(port) {
  const pairs = [];
  let isRefusing = false;
  const state = await listen(
    createServer((socket) => {
      if (isRefusing) return socket.destroy();
      const upstream = connect(port, "127.0.0.1");
      pairs.push([socket, upstream]);
      join(socket, upstream);
    }),
  );
  return Object.assign(state, {
    freeze() {
      for (const socket of pairs.splice(0).flat()) socket.unpipe().removeAllListeners("close").pause();
    },
    refuse(refusing) {
      isRefusing = refusing;
      for (const socket of refusing ? pairs.splice(0).flat() : []) socket.destroy();
    },
  });
}
