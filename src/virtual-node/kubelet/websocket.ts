import type { IncomingMessage } from "node:http";
import { type WebSocket, WebSocketServer } from "ws";
import type { Clock } from "../../index.ts";
import { Channel } from "./channel.ts";
import { Liveness } from "./liveness.ts";

/** Followed by a channel's number, it ends that channel's input. */
const HALF_CLOSE = 255;
const LARGEST_MESSAGE = 32 * 1024 * 1024;

/** Kubernetes' channels over a WebSocket: each message starts with its channel's number. */
export class WebSocketSession {
  readonly #socket: WebSocket;
  readonly #channels = new Map<number, Channel>();
  readonly #life = new AbortController();

  /** `onOpen` is not called for a bad handshake, which the library answers. */
  static accept(
    request: IncomingMessage,
    protocol: string,
    clock: Clock,
    onOpen: (it: WebSocketSession) => void,
  ): void {
    const server = new WebSocketServer({
      noServer: true,
      maxPayload: LARGEST_MESSAGE,
      handleProtocols: () => protocol,
    });
    server.handleUpgrade(request, request.socket, Buffer.alloc(0), (it) => onOpen(new WebSocketSession(it, clock)));
  }

  private constructor(socket: WebSocket, clock: Clock) {
    this.#socket = socket;
    const liveness = new Liveness(clock, {
      ping: () => socket.ping(),
      isBackedUp: () => socket.isPaused || socket.bufferedAmount > 0,
      drop: () => socket.terminate(),
    });
    socket.on("error", () => socket.terminate());
    socket.on("pong", () => liveness.heard());
    socket.on("message", (message: Buffer) => {
      liveness.heard();
      this.#hear(message);
    });
    socket.on("close", () => {
      liveness.stop();
      this.#life.abort();
      this.#destroyChannels();
    });
  }

  /** Aborts when the connection has gone. */
  get signal(): AbortSignal {
    return this.#life.signal;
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

  #hear(message: Buffer): void {
    const [number = -1, ended = -1] = message;
    if (number === HALF_CLOSE) this.#channels.get(ended)?.receiveEnd();
    const room = this.#channels.get(number)?.receive(message.subarray(1));
    if (!room) return;
    this.#socket.pause();
    void room.then(() => this.#socket.resume());
  }

  #destroyChannels(): void {
    for (const channel of this.#channels.values()) channel.destroy();
  }
}
