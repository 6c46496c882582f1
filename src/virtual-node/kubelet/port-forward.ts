import type { Duplex } from "node:stream";
import { finished } from "node:stream/promises";
import { messageOf, type Timer } from "../../index.ts";
import { InvalidInputError } from "../provider.ts";
import type { Channel } from "./channel.ts";
import { isWebSocket, type Streaming, TIME_TO_OPEN, upgradeToSpdy, upgradeToWebSocket } from "./upgrade.ts";

/** A WebSocket has 255 channels, and each port takes two. */
const MOST_PORTS = 127;

type Dial = (port: number, signal: AbortSignal) => Promise<Duplex>;

export function serveForwarding(exchange: Streaming, dial: Dial): void {
  if (isWebSocket(exchange)) overWebSocket(exchange, dial);
  else overSpdy(exchange, dial);
}

/** Each of the caller's connections opens two streams, with one request id. */
function overSpdy(exchange: Streaming, dial: Dial): void {
  const halves = new Map<string, { channel: Channel; type: string; deadline: Timer }>();
  const session = upgradeToSpdy(exchange, ["portforward.k8s.io"], (channel, headers) => {
    const [id, type] = [headers.get("requestid"), headers.get("streamtype")];
    const other = halves.get(id ?? "");
    if (id === undefined || (type !== "data" && type !== "error") || type === other?.type)
      return void channel.destroy();
    if (!other) {
      const deadline = exchange.clock.after(TIME_TO_OPEN, () => channel.destroy());
      halves.set(id, { channel, type, deadline });
      channel.once("close", () => {
        deadline.cancel();
        if (halves.get(id)?.channel === channel) halves.delete(id);
      });
      return;
    }
    other.deadline.cancel();
    halves.delete(id);
    const [data, error] = type === "data" ? [channel, other.channel] : [other.channel, channel];
    void forward(data, error, async () => dial(portOf(headers.get("port")), session.signal));
  });
}

/** Opens one connection to each port of the query. The first bytes on each channel are its port. */
function overWebSocket(exchange: Streaming, dial: Dial): void {
  const ports = exchange.query.getAll("port").flatMap((list) => list.split(",").map(portOf));
  if (ports.length === 0 || ports.length > MOST_PORTS) throw new InvalidInputError(`give 1 to ${MOST_PORTS} ports`);
  upgradeToWebSocket(exchange, async (session) => {
    const forwarding = ports.map((port, index) => {
      const [data, error] = [session.open(2 * index), session.open(2 * index + 1)];
      for (const channel of [data, error]) channel.write(Buffer.of(port & 255, port >> 8));
      return forward(data, error, () => dial(port, session.signal));
    });
    await Promise.all(forwarding);
    session.close();
  });
}

function portOf(text: string | undefined): number {
  if (/^[1-9]\d{0,4}$/.test(text ?? "") && Number(text) <= 65_535) return Number(text);
  throw new InvalidInputError(`port: got ${JSON.stringify(text)}, expected a number from 1 to 65535`);
}

/** Resolves when the pod's side of the connection has ended. Never rejects. */
async function forward(data: Channel, error: Channel, connect: () => Promise<Duplex>): Promise<void> {
  try {
    const pod = await connect();
    // The error is not reported, because at any error kubectl drops all its other connections too.
    pod.on("error", () => {});
    pod.once("close", () => data.unpipe(pod).end().resume());
    // What the caller wrote before a clean end may still be on its way to the pod.
    data.once("close", () => (data.readableEnded && data.writableFinished ? pod.end() : pod.destroy()));
    if (data.destroyed) pod.destroy();
    data.pipe(pod).pipe(data);
  } catch (fault) {
    error.write(`cannot forward: ${messageOf(fault)}`);
    data.end().resume();
  }
  await Promise.allSettled([finished(data, { readable: false })]);
  await Promise.allSettled([finished(error.end().resume(), { readable: false })]);
}
