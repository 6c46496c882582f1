import { createPublicKey } from "node:crypto";
import { once } from "node:events";
import { createServer as createHttpServer, request as httpRequest } from "node:http";
import { createSecureServer } from "node:http2";
import { createServer as createHttpsServer } from "node:https";
import { connect, createServer } from "node:net";
import { generate } from "selfsigned";
import { onTestFinished } from "vitest";

const DAY = 86_400_000;
export const EXPIRED = [-10, -5];
export const NOT_YET_VALID = [5, 10];

/** `days` gives its first and last day, counted from now. `onlyFor` is a purpose. `sameKeyAs` is another certificate. */
export async function certificate(name, { ca, altNames, isCa = !ca, days = [-1, 365], onlyFor, sameKeyAs } = {}) {
  const extensions = altNames
    ? [
        {
          name: "subjectAltName",
          altNames: altNames.map((it) => (/^[\d.]+$|:/.test(it) ? { type: 7, ip: it } : { type: 2, value: it })),
        },
      ]
    : [{ name: "basicConstraints", cA: isCa }];
  if (onlyFor) extensions.push({ name: "extKeyUsage", [onlyFor]: true });
  const keyPair = sameKeyAs && {
    privateKey: sameKeyAs.key,
    publicKey: createPublicKey(sameKeyAs.key).export({ type: "spki", format: "pem" }),
  };
  const { cert, private: key } = await generate([{ name: "commonName", value: name }], {
    keyType: "ec",
    algorithm: "sha256",
    ca,
    extensions,
    keyPair,
    notBeforeDate: new Date(Date.now() + days[0] * DAY),
    notAfterDate: new Date(Date.now() + days[1] * DAY),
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

/**
 * An HTTP proxy that sends every tunnel and request to one loopback port, whatever host was asked for.
 * With `tls`, the options of a TLS server, it is an HTTPS proxy.
 */
export async function connectProxy(port, tls) {
  const asked = [];
  const note = ({ url, headers }) => asked.push({ url, authorization: headers["proxy-authorization"] });
  const server = tls ? createHttpsServer(tls) : createHttpServer();
  server.on("request", (request, response) => {
    note(request);
    const { url: path, method, headers } = request;
    const onward = httpRequest({ host: "127.0.0.1", port, path, method, headers, agent: false }, (reply) =>
      reply.pipe(response.writeHead(reply.statusCode, reply.headers)),
    );
    request.pipe(onward.on("error", () => response.destroy()));
  });
  server.on("connect", (request, socket) => {
    note(request);
    socket.write("HTTP/1.1 200 OK\r\n\r\n");
    join(socket, connect(port, "127.0.0.1"));
  });
  return Object.assign(await listen(server), { asked });
}

/** Speaks both plain HTTP and HTTPS on one port, so that a test can see which a client chose. */
export function eitherScheme(tls, handler, host) {
  const TLS_HANDSHAKE = 22;
  const [secure, plain] = [createHttpsServer(tls, handler), createHttpServer(handler)];
  const server = createServer((socket) =>
    socket.once("readable", () => {
      const first = socket.read();
      if (!first) return;
      socket.unshift(first);
      (first[0] === TLS_HANDSHAKE ? secure : plain).emit("connection", socket);
    }),
  );
  return listen(server, host);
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
