import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { constants } from "node:http2";
import { text } from "node:stream/consumers";
import { beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { folderWith } from "../../../test/support/helpers.ts";
import { certificate, connectProxy, listen, relay, socksProxy, tlsServer } from "../../../test/support/servers.ts";
import { ConnectionError, TimeoutError } from "../../api/errors.ts";
import { Scope } from "../../time/scope.ts";
import { VirtualClock } from "../../time/virtual-clock.ts";
import { DeadConnectionError, readBody } from "../transport.ts";
import { HttpTransport } from "./http-transport.ts";

let ca;
let serving;
beforeAll(async () => {
  ca = await certificate("authority");
  serving = await certificate("server", { ca, altNames: ["127.0.0.1", "::1", "cluster.test"] });
});

/** Says what it was sent. `/stream` never ends, and `/cut` dies half way. */
async function echo(request, response) {
  const { url, headers, socket } = request;
  if (url.endsWith("/stream")) return response.write("first");
  if (url.endsWith("/cut")) return response.write("half", () => (request.stream?.session ?? socket).destroy());
  response.statusCode = headers.authorization === "Bearer expired" ? 401 : 200;
  const who = socket.getPeerCertificate?.().subject?.CN;
  response.end(JSON.stringify({ url, headers, who, servername: socket.servername, body: await text(request) }));
}

function transportTo(server, { user = {}, env = {}, ...endpoint } = {}) {
  const clock = new VirtualClock();
  const transport = new HttpTransport(
    { endpoint: { server: new URL(server), ca: ca.cert, ...endpoint }, user, namespace: "" },
    clock,
    env,
  );
  onTestFinished(() => transport.close());
  const send = (path = "/", more = {}) =>
    transport.send({ method: "GET", path, headers: {}, signal: new Scope(), ...more });
  const ask = async (path, more) => JSON.parse(await readBody(await send(path, more)));
  return { send, ask, clock };
}

describe.for(["h2", "http/1.1"])("over %s", (protocol) => {
  const start = (options, host) => tlsServer(protocol, { ...serving, ca: ca.cert, ...options }, echo, host);

  test("requests share a connection, keep the server's path prefix, and count bytes", async () => {
    const server = await start();
    const { ask } = transportTo(`https://127.0.0.1:${server.port}/prefix/`, {
      user: { token: { value: "t" }, impersonate: { "impersonate-user": ["bob"] } },
    });
    const headers = { authorization: "Bearer t", "impersonate-user": "bob" };
    for (const method of ["PUT", "DELETE"]) {
      expect(await ask("/x", { method, body: "日本語" })).toMatchObject({ url: "/prefix/x", body: "日本語", headers });
    }
    expect(server.connections).toBe(1);
  });

  test("the server's certificate must come from the cluster's authority, and hold its name", async () => {
    const url = `https://127.0.0.1:${(await start()).port}`;
    await expect(transportTo(url, { ca: undefined }).ask()).rejects.toThrow(/cannot reach the API server.*certificate/);
    await expect(transportTo(url, { tlsServerName: "other.test" }).ask()).rejects.toThrow(/other.test/);
    expect((await transportTo(url, { tlsServerName: "cluster.test" }).ask()).servername).toBe("cluster.test");
    expect((await transportTo(url, { ca: undefined, insecureSkipTlsVerify: true }).ask()).url).toBe("/");
  });

  test("an IPv6 address is matched against the certificate as an address", async () => {
    const proxy = await connectProxy((await start()).port);
    const via = { proxy: new URL(`http://127.0.0.1:${proxy.port}`) };
    expect((await transportTo("https://[0:0:0:0:0:0:0:1]:6443", via).ask()).url).toBe("/");
    await expect(transportTo("https://[::2]:6443", via).ask()).rejects.toThrow(/::2/);
  });

  test("a 401 is sent once more, only if the token has changed", async () => {
    const file = folderWith({ token: "expired" })("token");
    const { send } = transportTo(`https://127.0.0.1:${(await start()).port}`, { user: { token: { file } } });
    expect((await send()).status).toBe(401);
    writeFileSync(file, "fresh");
    expect((await send()).status).toBe(200);
  });

  test("a new client certificate replaces the open connections", async () => {
    const path = folderWith(await certificate("alice", { ca }));
    const user = { certificate: { cert: { file: path("cert") }, key: { file: path("key") } } };
    const { ask, clock } = transportTo(`https://127.0.0.1:${(await start({ requestCert: true })).port}`, { user });
    expect((await ask()).who).toBe("alice");
    const bob = await certificate("bob", { ca });
    for (const [name, who] of [
      ["cert", "alice"],
      ["key", "bob"],
    ]) {
      writeFileSync(path(name), bob[name]);
      await clock.advance("1m");
      expect((await ask()).who).toBe(who);
    }
  });

  test("proxy-url wins over the environment, and carries streams too", async () => {
    const { port } = await start();
    const [chosen, fromEnvironment, socks] = [
      await connectProxy(port),
      await connectProxy(port),
      await socksProxy(port),
    ];
    const env = { HTTPS_PROXY: `http://127.0.0.1:${fromEnvironment.port}` };
    const { send, ask } = transportTo("https://cluster.test", {
      env,
      proxy: new URL(`http://me:p%40ss@127.0.0.1:${chosen.port}`),
    });
    await send("/stream");
    await ask();
    expect([chosen.asked[0], fromEnvironment.asked]).toEqual([
      { url: "cluster.test:443", authorization: `Basic ${btoa("me:p@ss")}` },
      [],
    ]);
    await transportTo("https://cluster.test", { env }).ask();
    await transportTo("https://cluster.test", { proxy: new URL(`socks5://127.0.0.1:${socks.port}`) }).ask();
    expect([fromEnvironment.asked.length, socks.connections]).toEqual([1, 1]);
  });

  test("a reply that dies half way is an error, and the next request gets a new connection", async () => {
    const { send, ask } = transportTo(`https://127.0.0.1:${(await start()).port}`);
    await expect(send("/cut").then(readBody)).rejects.toThrow(ConnectionError);
    expect((await vi.waitFor(() => ask(), 10_000)).url).toBe("/");
  });

  test("an abort ends a stream, and hundreds of them leave no socket or timer behind", async () => {
    const server = await start();
    const { send, clock } = transportTo(`https://127.0.0.1:${server.port}`);
    for (let round = 0; round < 200; round++) {
      const signal = new Scope();
      const reading = readBody(await send("/stream", { signal }));
      signal.abort("stopped");
      await expect(reading).rejects.toBe("stopped");
    }
    await vi.waitFor(() => expect([server.sockets.size <= 1, clock.pendingTimers]).toEqual([true, 0]), 10_000);
  });
});

describe("HTTP/2's health", () => {
  async function throughRelay() {
    const wire = await relay((await tlsServer("h2", serving, echo)).port);
    return { wire, ...transportTo(`https://127.0.0.1:${wire.port}`) };
  }

  test("a connection that freezes is closed 45 s after it was last heard", async () => {
    const { wire, send, ask, clock } = await throughRelay();
    const body = (await send("/stream")).body[Symbol.asyncIterator]();
    await body.next();
    wire.freeze();
    const endedAt = body.next().catch((error) => [clock.elapsed(), error.constructor]);
    await clock.advance("45s");
    expect(await endedAt).toEqual([45_000, DeadConnectionError]);
    expect((await ask()).url).toBe("/");
  });

  test("after one timeout on a frozen connection, the next request takes another", async () => {
    const { wire, send, ask, clock } = await throughRelay();
    await send("/stream");
    wire.freeze();
    const late = send("/", { signal: new Scope().expireAfter(clock, 5000, () => new TimeoutError("late")) }).catch(
      (error) => error,
    );
    await clock.advance("5s");
    expect([await late, (await ask()).url]).toEqual([expect.any(TimeoutError), "/"]);
  });

  test("watches that fill the server's streams do not block other requests", async () => {
    const server = await tlsServer("h2", { ...serving, settings: { maxConcurrentStreams: 3 } }, echo);
    const { send, ask } = transportTo(`https://127.0.0.1:${server.port}`);
    for (let stream = 0; stream < 3; stream++) await send("/stream");
    expect([(await ask()).url, server.connections]).toEqual(["/", 2]);
  });
});

test("no credential travels over plain HTTP", async () => {
  const { port } = await listen(createServer(echo));
  const { headers } = await transportTo(`http://127.0.0.1:${port}`, { user: { token: { value: "t" } } }).ask();
  expect(headers).not.toHaveProperty("authorization");
});

test.for([1, 2])(
  "a write whose stream was refused unread is sent once more, and guarded again: %i refusals",
  async (refusals) => {
    let [streams, guards] = [0, 0];
    const { port } = await tlsServer("h2", serving, (request, response) =>
      ++streams <= refusals
        ? request.stream.on("error", () => {}).close(constants.NGHTTP2_REFUSED_STREAM)
        : response.end(),
    );
    const { send } = transportTo(`https://127.0.0.1:${port}`);
    const request = { method: "DELETE", beforeSend: () => guards++ };
    const outcome = await send("/a", request).then(
      ({ status }) => status,
      ({ maybeSent }) => maybeSent,
    );
    expect([outcome, streams, guards]).toEqual([refusals === 1 ? 200 : false, 2, 2]);
  },
);
