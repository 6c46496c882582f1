import type { IncomingMessage } from "node:http";
import type { Socket } from "node:net";
import { type WebSocket, WebSocketServer } from "ws";
import type { Clock } from "../../index.ts";
import { Channel } from "./channel.ts";
import { Liveness } from "./liveness.ts";
import type { Share } from "./quotas.ts";

/** A message that has this byte and then a channel's number ends that channel's input. */
const HALF_CLOSE = 255;
const LARGEST_MESSAGE = 32 * 1024 * 1024;

/** Kubernetes' channels over a WebSocket: each message starts with its channel's number. */
export class WebSocketSession {
  readonly #socket: WebSocket;
  readonly #channels = new Map<number, Channel>();
  readonly #closed = new AbortController();

  /** `onOpen` is not called for a bad handshake, which the library answers. */
  static accept(
    request: IncomingMessage,
    protocol: string,
    clock: Clock,
    unreadBytes: Share,
    onOpen: (it: WebSocketSession) => void,
  ): void {
    const server = new WebSocketServer({
      noServer: true,
      maxPayload: LARGEST_MESSAGE,
      // One message is handled in each turn of the event loop, however many small ones have come.
      allowSynchronousEvents: false,
      autoPong: false,
      handleProtocols: () => protocol,
    });
    const { socket: wire } = request;
    server.handleUpgrade(request, wire, Buffer.alloc(0), (it) =>
      onOpen(new WebSocketSession(it, wire, clock, unreadBytes)),
    );
  }

  private constructor(socket: WebSocket, wire: Socket, clock: Clock, unreadBytes: Share) {
    this.#socket = socket;
    // A message is held until its last byte is in, and then until its reader has room.
    let held = 0;
    wire.prependListener("data", ({ length }: Buffer) => {
      if (unreadBytes.take(length)) held += length;
      else socket.terminate();
    });
    const release = (): void => {
      unreadBytes.giveBack(held);
      held = 0;
    };
    const liveness = new Liveness(clock, {
      ping: () => socket.ping(),
      isBackedUp: () => socket.isPaused || socket.bufferedAmount > 0,
      drop: () => socket.terminate(),
    });
    socket.on("error", () => socket.terminate());
    // A pong is sent only if nothing is buffered, so that pongs do not pile up for a peer that does not read.
    socket.on("ping", (data) => socket.bufferedAmount === 0 && socket.pong(data));
    socket.on("pong", () => liveness.heard());
    socket.on("message", (message: Buffer) => {
      liveness.heard();
      void this.#onMessage(message).then(release);
    });
    socket.on("close", () => {
      liveness.stop();
      release();
      this.#closed.abort();
      this.#destroyChannels();
    });
  }

  /** Aborts when the connection has gone. */
  get signal(): AbortSignal {
    return this.#closed.signal;
  }

  /** Messages for a channel that is not open are dropped. */
  open(number: number): Channel {
    const channel = new Channel({
      send: (data, done) => this.#socket.send(Buffer.concat([Buffer.of(number), data]), done),
      finish: () => {},
    });
    this.#channels.set(number, channel);
    return channel;
  }

  close(): void {
    this.#destroyChannels();
    this.#socket.close(1000);
  }

  /** Passes a message to its channel, and resolves when that channel's reader has room for more. */
  async #onMessage(message: Buffer): Promise<void> {
    const [number = -1, ended = -1] = message;
    if (number === HALF_CLOSE) this.#channels.get(ended)?.receiveEnd();
    const room = this.#channels.get(number)?.receive(message.subarray(1));
    if (!room) return;
    this.#socket.pause();
    await room;
    this.#socket.resume();
  }

  #destroyChannels(): void {
    for (const channel of this.#channels.values()) channel.destroy();
  }
}
