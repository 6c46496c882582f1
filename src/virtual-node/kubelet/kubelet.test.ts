import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { Agent, request } from "node:https";
import { connect } from "node:net";
import { PassThrough } from "node:stream";
import { text } from "node:stream/consumers";
import { connect as connectTls } from "node:tls";
import { deflateSync } from "node:zlib";
import fc from "fast-check";
import { Node, Pod } from "trimtab";
import { addVirtualNodes, formatLogs, simulatedProvider, WorkloadNotFoundError } from "trimtab/virtual-node";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { WebSocket } from "ws";
import { folderWith, gate, sandbox } from "../../../test/support/helpers.ts";
import { addPod } from "../../../test/support/objects.ts";
import { IS_LINUX } from "../../../test/support/processes.ts";
import { puppet } from "../../../test/support/providers.ts";
import { certificate, EXPIRED, NOT_YET_VALID } from "../../../test/support/servers.ts";
import { bodyOf } from "../../client/transport.ts";
import { DICTIONARY, HeaderCodec, uint32 } from "./spdy-headers.ts";

const ADMIN = { authorization: "Bearer admin" };

/** Two nodes with a pod each. The sandbox reviews no one, so here a token is its user's name, and admin may do all. */
async function kubelet(provider, settings = {}) {
  const cluster = await sandbox();
  const { transport } = cluster.client.connection;
  const fixture = { cluster, reviews: [], isDown: false };
  const send = transport.send.bind(transport);
  transport.send = async (sent) => {
    if (!/\/(token|subjectaccess)reviews/.test(sent.path)) return send(sent);
    const { spec } = JSON.parse(sent.body);
    fixture.reviews.push(spec);
    await fixture.answering;
    const status = {
      authenticated: spec.token !== "bad",
      user: { username: spec.token },
      allowed: spec.user === "admin",
    };
    const body = bodyOf(Buffer.from(JSON.stringify({ metadata: {}, status })));
    return { status: fixture.isDown ? 500 : 201, headers: { "content-type": "application/json" }, body };
  };
  await cluster.run((manager) => addVirtualNodes(manager, provider, { nodeName: "vn", nodes: 2, kubelet: settings }));
  const resources = { requests: { cpu: "500m", memory: "2Mi" } };
  for (const at of [1, 2])
    await addPod(cluster.client, `p${at}`, {
      node: `vn-${at}`,
      spec: { containers: [{ name: "main", image: "i", resources }] },
    });
  await cluster.settle();
  const ports = (await cluster.client.list(Node)).items.map(
    ({ status }) => status.daemonEndpoints.kubeletEndpoint.Port,
  );
  const open = (path, { node = 0, headers = ADMIN, ...options } = {}) =>
    request({
      host: "127.0.0.1",
      port: ports[node],
      path,
      headers,
      rejectUnauthorized: false,
      agent: false,
      ...options,
    }).end();
  return Object.assign(fixture, {
    open,
    ports,
    async get(...args) {
      const [response] = await once(open(...args), "response");
      return { code: response.statusCode, body: await text(response) };
    },
    async spdy(path, protocol = "v4.channel.k8s.io") {
      const headers = { ...ADMIN, connection: "Upgrade", upgrade: "SPDY/3.1", "x-stream-protocol-version": protocol };
      const [, socket] = await once(open(path, { method: "POST", headers }), "upgrade");
      return spdyClient(socket);
    },
    async webSocket(path) {
      const socket = new WebSocket(`wss://127.0.0.1:${ports[0]}${path}`, ["v5.channel.k8s.io"], {
        headers: ADMIN,
        rejectUnauthorized: false,
      });
      const channels = [];
      socket.on(
        "message",
        (data) => (channels[data[0]] = (channels[data[0]] ?? "") + data.subarray(1).toString("latin1")),
      );
      await once(socket, "open");
      return { socket, channels };
    },
  });
}

function spdyClient(socket) {
  const codec = new HeaderCodec();
  const frame = (word, flags, body) => Buffer.concat([uint32(word), uint32(flags * 2 ** 24 + body.length), body]);
  const client = { socket, frame, data: {}, pings: [], closed: new Promise((resolve) => socket.on("close", resolve)) };
  let unread = Buffer.alloc(0);
  socket
    .on("error", () => {})
    .on("end", () => socket.end())
    .on("data", (chunk) => {
      unread = Buffer.concat([unread, chunk]);
      while (unread.length >= 8 && unread.length >= 8 + unread.readUIntBE(5, 3)) {
        const [word, body] = [unread.readUInt32BE(0), unread.subarray(8, 8 + unread.readUIntBE(5, 3))];
        if (word === 0x80030006) client.pings.push(body.readUInt32BE(0));
        if (word < 2 ** 31) client.data[word] = (client.data[word] ?? "") + body;
        unread = unread.subarray(8 + body.length);
      }
    });
  client.syn = (id, block) => frame(0x80030001, 0, Buffer.concat([uint32(id), Buffer.alloc(6), block]));
  client.opening = async (id, headers) => client.syn(id, await codec.encode(headers));
  return client;
}

describe("callers", () => {
  test("are reviewed once, and again after 2 min for a token, 5 min for a grant and 30 s for a refusal", async () => {
    const { cluster, get, reviews } = await kubelet(puppet());
    const reviewsAfter = async (wait) => {
      await cluster.advance(wait);
      for (const user of ["admin", "guest"])
        await get("/stats/summary", { headers: { authorization: `Bearer ${user}` } });
      return reviews
        .splice(0)
        .map(({ token, user }) => (token ? `who ${token}` : `may ${user}`))
        .join(", ");
    };
    expect(await reviewsAfter(0)).toBe("who admin, may admin, who guest, may guest");
    expect(await reviewsAfter("29s")).toBe("");
    expect(await reviewsAfter("1s")).toBe("may guest");
    expect(await reviewsAfter("90s")).toBe("who admin, who guest, may guest");
    expect(await reviewsAfter("3m")).toBe("who admin, may admin, who guest, may guest");
  });

  test("are refused while the review fails, and a flood of tokens does not reach the API server", async () => {
    const fixture = await kubelet(puppet());
    fixture.isDown = true;
    expect((await fixture.get("/pods")).code).toBe(500);
    fixture.isDown = false;
    const agent = new Agent({ keepAlive: true });
    onTestFinished(() => agent.destroy());
    const codes = new Set();
    for (let at = 0; at < 220; at++)
      codes.add((await fixture.get("/pods", { agent, headers: { authorization: `Bearer t${at}` } })).code);
    expect([[...codes], fixture.reviews.filter(({ token }) => token).length]).toEqual([[403, 429], 200]);
  });

  test("whose token was good are reviewed again even in a flood of made-up ones", async () => {
    const { cluster, get } = await kubelet(puppet());
    const agent = new Agent({ keepAlive: true });
    onTestFinished(() => agent.destroy());
    await get("/healthz", { agent });
    await cluster.advance("3m");
    const flood = (at) => get("/healthz", { agent, headers: { authorization: `Bearer t${at}` } });
    for (let at = 0; at < 200; at++) await flood(at);
    expect([(await flood(200)).code, (await get("/healthz", { agent })).code]).toEqual([429, 200]);
  });

  test("who come together share one review", async () => {
    const fixture = await kubelet(puppet());
    fixture.answering = gate();
    const asking = Array.from({ length: 5 }, () => fixture.open("/healthz"));
    const answers = Promise.all(asking.map((it) => once(it, "response")));
    await Promise.all(asking.map((it) => once(it, "finish")));
    await fixture.get("/healthz", { headers: {} });
    fixture.answering.open();
    await answers;
    expect(fixture.reviews).toHaveLength(2);
  });

  test("who send a request before the last is answered lose their connection", async () => {
    const { ports } = await kubelet(puppet());
    const socket = connectTls({ host: "127.0.0.1", port: ports[0], rejectUnauthorized: false });
    socket.write("GET /healthz HTTP/1.1\r\nHost: kubelet\r\nAuthorization: Bearer admin\r\n\r\n".repeat(2));
    expect(await text(socket).catch(() => "")).toBe("");
  });

  test("with no credentials are refused, even on a resumed session, and if allowed in still need rights", async () => {
    const agent = new Agent();
    const { get } = await kubelet(puppet());
    for (let tries = 0; tries < 3; tries++) expect((await get("/pods", { agent, headers: {} })).code).toBe(401);
    const open = await kubelet(puppet(), { allowAnonymous: true });
    expect([(await open.get("/pods", { headers: {} })).code, open.reviews[0].user]).toEqual([403, "system:anonymous"]);
    expect((await open.get("/pods", { headers: { authorization: "Bearer bad" } })).code).toBe(401);
  });

  test("are known by a certificate of the client CA, which is read again and kept while its file is bad", async () => {
    const [first, second] = [await certificate("first"), await certificate("second")];
    const file = folderWith({ ca: `\ufeff${first.cert.replaceAll("\n", "\r\n")}` })("ca");
    const { cluster, get } = await kubelet(puppet(), { clientCAFile: file });
    const holders = await Promise.all([first, second].map((ca) => certificate("admin", { ca })));
    const codes = () =>
      Promise.all(holders.map(async (it) => (await get("/pods", { node: 1, headers: {}, ...it })).code));
    writeFileSync(file, "");
    await cluster.advance("1m");
    expect(await codes()).toEqual([200, 401]);
    writeFileSync(file, second.cert);
    await vi.waitFor(async () => expect(await cluster.advance("1m").then(codes)).toEqual([401, 200]), 10_000);
  });

  test("are known by a certificate of a client CA that is not a root, and not by one of its root", async () => {
    const root = await certificate("root");
    const middle = await certificate("middle", { ca: root, isCa: true });
    const { get } = await kubelet(puppet(), { clientCAFile: folderWith({ ca: middle.cert })("ca") });
    const codeOf = async (ca) => (await get("/pods", { headers: {}, ...(await certificate("admin", { ca })) })).code;
    expect([await codeOf(middle), await codeOf(root)]).toEqual([200, 401]);
  });

  test.for([
    ["has expired", { days: EXPIRED }, 401],
    ["is not valid yet", { days: NOT_YET_VALID }, 401],
    ["is only for servers", { onlyFor: "serverAuth" }, 401],
    ["is only for clients", { onlyFor: "clientAuth" }, 200],
  ])("are judged by the limits of an intermediate client CA that %s", async ([, limits, code]) => {
    const root = await certificate("root");
    const limited = await certificate("limited", { ca: root, isCa: true, ...limits });
    const sound = await certificate("sound", { ca: root, isCa: true });
    const clientCAFile = folderWith({ ca: `${limited.cert}\n${sound.cert}` })("ca");
    const { get } = await kubelet(puppet(), { clientCAFile });
    const codeOf = async (ca) => (await get("/pods", { headers: {}, ...(await certificate("admin", { ca })) })).code;
    expect({ limited: await codeOf(limited), sound: await codeOf(sound) }).toEqual({ limited: code, sound: 200 });
  });

  test("who only hold connections open lose the oldest, and keep no one out", async () => {
    const { get, open, ports } = await kubelet(puppet());
    const agent = new Agent({ keepAlive: true });
    await get("/pods", { agent });
    const idle = [];
    onTestFinished(() => [agent, ...idle].forEach((it) => void it.destroy()));
    for (let at = 0; at < 300; at++) {
      idle.push(
        connect(ports[at % 2], "127.0.0.1")
          .on("error", () => {})
          .resume(),
      );
      await once(idle[at], "connect");
    }
    await vi.waitFor(() => expect(idle.filter(({ closed }) => !closed)).toHaveLength(204), 10_000);
    const again = open("/pods", { agent });
    await once(again, "response");
    expect([again.reusedSocket, (await get("/pods")).code]).toEqual([true, 200]);
  });

  test.runIf(IS_LINUX)("who flood from one address cost another address no connection", async () => {
    const { ports } = await kubelet(puppet());
    const sockets = [];
    onTestFinished(() => sockets.forEach((it) => void it.destroy()));
    for (const localAddress of ["127.0.0.1", ...Array(220).fill("127.0.0.2")]) {
      sockets.push(
        connect({ port: ports[0], host: "127.0.0.1", localAddress })
          .on("error", () => {})
          .resume(),
      );
      await once(sockets.at(-1), "connect");
    }
    await vi.waitFor(() => expect(sockets.filter(({ closed }) => !closed)).toHaveLength(204), 10_000);
    expect(sockets[0].closed).toBe(false);
  });

  test("reach only the pods of the node that their right was checked for", async () => {
    const { get, reviews } = await kubelet(simulatedProvider());
    expect((await get("/containerLogs/default/p2/main")).code).toBe(404);
    expect((await get("/containerLogs/default/p2/main", { node: 1 })).code).toBe(200);
    expect(reviews.flatMap((it) => it.resourceAttributes?.name ?? [])).toEqual(["vn-1", "vn-2"]);
    for (const path of ["/pods", "/runningpods/"])
      expect(JSON.parse((await get(path)).body).items).toMatchObject([{ metadata: { name: "p1" } }]);
  });
});

describe("routes", () => {
  test("answer bad requests and a provider's faults in plain text, with the right code", async () => {
    const logs = (_container, { previous, tailLines }) => {
      throw previous ? new WorkloadNotFoundError("no such run") : new Error(`broken at ${tailLines}`);
    };
    const { get } = await kubelet(puppet({ logs, exec: async () => 0 }));
    const answers = {
      "/containerLogs/default/p1/main?tailLines=0": "500 broken at 0",
      "/containerLogs/default/p1/main?previous=true": "404 no such run",
      "/containerLogs/default/p1/main?tailLines=-1": '400 tailLines: got "-1"',
      "/containerLogs/default/p1/main?limitBytes=0": "400 limitBytes",
      "/containerLogs/default/p1/main?sinceTime=monday": "400 sinceTime",
      "/containerLogs/default/p1/main?sinceSeconds=1&sinceTime=2030-01-01T00:00:00Z": "400 give sinceSeconds or",
      "/containerLogs/default/p1/other": "404 pod p1 has no container other",
      "/exec/default/p1/main?command=a": "400 ask for input",
      "/exec/default/p1/main?command=a&tty=1&error=1": "400 a tty has no",
      "/exec/default/p1/main?command=a&output=1": "400 this route needs an upgrade",
      "/attach/default/p1/main?output=1": "501 provider puppet has no attach",
      "/stats/summary": "501 provider puppet has no usage",
    };
    for (const [path, answer] of Object.entries(answers)) {
      const { code, body } = await get(path);
      expect(`${code} ${body}`).toContain(answer);
    }
  });

  test("give the code for an error at the start of a log that is a generator", async () => {
    async function* logs(_container, { follow }) {
      await Promise.resolve();
      if (follow) throw new WorkloadNotFoundError("no such run");
      yield* ["a", "b"];
    }
    const { get } = await kubelet(puppet({ logs }));
    expect(await get("/containerLogs/default/p1/main?follow=true")).toEqual({ code: 404, body: "no such run\n" });
    expect(await get("/containerLogs/default/p1/main")).toEqual({ code: 200, body: "ab" });
  });

  test("give usage in both formats, and a node's CPU time does not fall when a pod leaves", async () => {
    const { cluster, get } = await kubelet(simulatedProvider());
    await cluster.advance("40s");
    const { node, pods } = JSON.parse((await get("/stats/summary")).body);
    expect([node.cpu.usageCoreNanoSeconds, pods[0].containers[0].memory.workingSetBytes]).toEqual([10e9, 2 ** 20]);
    expect((await get("/metrics/resource")).body).toContain(
      `container_cpu_usage_seconds_total{container="main",namespace="default",pod="p1"} 10 ${cluster.clock.now()}\n`,
    );
    await cluster.client.delete(Pod, { name: "p1" });
    await cluster.settle();
    expect((await get("/metrics/resource")).body).toMatch(
      /^node_cpu_usage_seconds_total 10 .*^node_memory_working_set_bytes 0 /ms,
    );
  });

  test("refuse a pod's 65th stream, and no other pod's, until one ends", async () => {
    async function* logs(_container, { signal }) {
      yield "a";
      await once(signal, "abort");
    }
    const { open } = await kubelet(puppet({ logs }));
    const follow = async (pod, node) =>
      (await once(open(`/containerLogs/default/${pod}/main`, { node }), "response"))[0];
    const first = await follow("p1", 0);
    for (let at = 1; at < 64; at++) await follow("p1", 0);
    expect([(await follow("p1", 0)).statusCode, (await follow("p2", 1)).statusCode]).toEqual([429, 200]);
    first.destroy();
    await vi.waitFor(async () => expect((await follow("p1", 0)).statusCode).toBe(200), 10_000);
  });

  test("tell the provider when a follower of logs leaves", async () => {
    let left;
    const logs = (_container, { signal }) => {
      left = once(signal, "abort");
      return new PassThrough({ signal }).on("error", () => {});
    };
    const { cluster, open } = await kubelet(puppet({ logs }));
    const answering = once(open("/containerLogs/default/p1/main?follow=true"), "response");
    await vi.waitFor(() => expect(left).toBeDefined(), 10_000);
    await cluster.advance("1s");
    const [response] = await answering;
    response.destroy();
    await expect(left).resolves.toBeDefined();
  });
});

test("a log's tail and timestamps do not depend on how its output was cut up", async () => {
  const pieces = fc.array(fc.string({ unit: fc.constantFrom("a", "é", "\n") }));
  await fc.assert(
    fc.asyncProperty(
      pieces,
      fc.option(fc.nat(5), { nil: undefined }),
      fc.boolean(),
      async (parts, tailLines, timestamps) => {
        const lines = parts.join("").match(/[^\n]*\n|[^\n]+/g) ?? [];
        const kept = lines.slice(Math.max(0, lines.length - (tailLines ?? Infinity)));
        const shown = await text(
          formatLogs(
            parts.map((data) => ({ time: 0, data })),
            undefined,
            { tailLines, timestamps },
          ),
        );
        expect(shown).toBe(kept.map((line) => (timestamps ? `1970-01-01T00:00:00.000000000Z ${line}` : line)).join(""));
      },
    ),
  );
});

describe("streams", () => {
  const EXEC = "/exec/default/p1/main?command=a&input=1&output=1&tty=1";
  const exec = async (_container, _command, { stdin, stdout, resizes }) => {
    const { value } = await resizes[Symbol.asyncIterator]().next();
    stdout.write(`${await text(stdin)} ${value.width}x${value.height}`);
    return 3;
  };

  test("the SPDY dictionary has its published length and checksum", () => {
    expect([DICTIONARY.length, deflateSync("", { dictionary: DICTIONARY }).readUInt32BE(2)]).toEqual([
      1423, 0xe3c6a7c2,
    ]);
  });

  test("an exec over SPDY gets its input and size, and gives its exit code, however the bytes are cut up", async () => {
    const { spdy } = await kubelet(puppet({ exec }));
    const talk = async (size) => {
      const { socket, opening, frame, data, pings, closed } = await spdy(EXEC);
      const frames = [frame(0x80030006, 0, uint32(7))];
      for (const [at, streamtype] of ["error", "stdin", "stdout", "resize"].entries())
        frames.push(await opening(2 * at + 1, { streamtype }));
      frames.push(
        frame(7, 0, Buffer.from('{"Width":80,')),
        frame(7, 0, Buffer.from('"Height":24}\n')),
        frame(3, 1, Buffer.from("hi")),
      );
      const bytes = Buffer.concat(frames);
      for (let at = 0; at < bytes.length; at += size)
        await new Promise((sent) => socket.write(bytes.subarray(at, at + size), sent));
      await closed;
      expect([data[5], JSON.parse(data[1]).details.causes, pings]).toEqual([
        "hi 80x24",
        [{ reason: "ExitCode", message: "3" }],
        [7],
      ]);
    };
    await fc.assert(fc.asyncProperty(fc.integer({ min: 1, max: 300 }), talk), { numRuns: 15 });
  });

  test("bytes that are not SPDY, and headers that swell, end that connection and no other", async () => {
    const { spdy, get } = await kubelet(puppet({ exec }));
    const swelling = deflateSync(Buffer.alloc(50_000_000), { dictionary: DICTIONARY });
    for (const bad of [
      () => Buffer.alloc(8, 255),
      ({ syn }) => syn(1, Buffer.from("junk")),
      ({ syn }) => syn(1, swelling),
    ]) {
      const client = await spdy(EXEC);
      client.socket.write(bad(client));
      await client.closed;
    }
    expect((await get("/healthz")).code).toBe(200);
  });

  test("a caller that opens no streams, or answers no ping, is dropped after 30 s", async () => {
    const { cluster, spdy } = await kubelet(puppet({ exec, portForward: () => new PassThrough() }));
    const clients = [await spdy(EXEC), await spdy("/portForward/default/p1", "portforward.k8s.io")];
    for (const count of [1, 2]) {
      await cluster.advance("10s");
      await vi.waitFor(() => expect(clients.map(({ pings }) => pings.length)).toEqual([count, count]), 10_000);
    }
    await cluster.advance("10s");
    await Promise.all(clients.map(({ closed }) => closed));
  });

  test("WebSocket messages count against a namespace's 64 MiB only while they are unread", {
    tags: "long",
  }, async () => {
    const exec = async (_container, [command], { stdin, signal }) => {
      await (command === "read" ? once(stdin.resume(), "end") : once(signal, "abort"));
      return 0;
    };
    const { webSocket } = await kubelet(puppet({ exec }));
    const message = Buffer.alloc(30 * 2 ** 20);
    const sending = async (command, count) => {
      const opened = await webSocket(`/exec/default/p1/main?command=${command}&input=1`);
      opened.socket.on("error", () => {});
      for (let at = 0; at < count; at++) await new Promise((sent) => opened.socket.send(message, sent));
      return opened;
    };
    const reading = await sending("read", 3);
    reading.socket.send(Buffer.of(255, 0));
    await once(reading.socket, "close");
    expect(JSON.parse(reading.channels[3]).status).toBe("Success");
    const stalled = [];
    for (let at = 0; at < 3; at++) stalled.push((await sending("wait", 1)).socket);
    await vi.waitFor(() => expect(stalled.filter((it) => it.readyState === WebSocket.OPEN)).toHaveLength(2), 10_000);
  });

  test("exec and port-forward work over a WebSocket", async () => {
    const portForward = (_pod, port) => (port === 80 ? new PassThrough() : Promise.reject(new Error("closed")));
    const { webSocket } = await kubelet(puppet({ exec, portForward }));
    const command = await webSocket(EXEC);
    for (const message of ['\x04{"Width":1,"Height":2}', "\0hi", "\xff\0"])
      command.socket.send(Buffer.from(message, "latin1"));
    await once(command.socket, "close");
    expect([command.channels[1], JSON.parse(command.channels[3]).reason]).toEqual(["hi 1x2", "NonZeroExitCode"]);

    const { socket, channels } = await webSocket("/portForward/default/p1?port=80,81");
    socket.send(Buffer.from("\0ping"));
    await vi.waitFor(() => expect(channels).toEqual(["P\0ping", "P\0", "Q\0", "Q\0cannot forward: closed"]), 10_000);
    socket.close();
  });
});
