import { type ClientHttp2Session, type ClientHttp2Stream, connect, constants } from "node:http2";
import type { Socket } from "node:net";
import { TimeoutError } from "../../api/errors.ts";
import type { Clock, Timer } from "../../time/clock.ts";
import type { Signal } from "../../time/scope.ts";
import { DeadConnectionError, type WireResponse } from "../transport.ts";
import { chunksOf } from "./chunks.ts";
import { connectionLost, type Link, type LinkRequest } from "./link.ts";

const QUIET_BEFORE_PING = 30_000;
const PING_TIMEOUT = 15_000;
// HTTP/2's 64 kB default would stall a large list on every round trip.
const STREAM_WINDOW = 4 * 1024 * 1024;
const CONNECTION_WINDOW = 1024 * 1024 * 1024;

/** One HTTP/2 connection. While it carries requests it pings when quiet, and closes if no answer comes. */
export class Http2Link implements Link {
  readonly #server: URL;
  readonly #clock: Clock;
  readonly #socket: Socket;
  readonly #session: ClientHttp2Session;
  #streams = 0;
  #heardAt: number;
  #watchdog: Timer | undefined;
  #isPinging = false;

  constructor(server: URL, socket: Socket, clock: Clock) {
    this.#server = server;
    this.#clock = clock;
    this.#socket = socket;
    this.#heardAt = clock.elapsed();
    const settings = { initialWindowSize: STREAM_WINDOW, maxFrameSize: 256 * 1024, enablePush: false };
    // The memory limit, in MB, counts queued request bodies; the pacer bounds those.
    this.#session = connect(server.origin, { createConnection: () => socket, settings, maxSessionMemory: 1024 });
    this.#session.once("connect", () => this.#session.destroyed || this.#session.setLocalWindowSize(CONNECTION_WINDOW));
    // Each open stream gets the error too, and reports it.
    this.#session.on("error", () => {});
    this.#session.unref();
  }

  get isClosed(): boolean {
    return this.#session.destroyed;
  }

  /** Past the server's stream limit a request would wait, unseen, behind watches that never end. */
  get hasRoom(): boolean {
    if (this.isClosed || this.#session.closed || this.#isPinging) return false;
    return this.#streams < Math.min(this.#session.remoteSettings.maxConcurrentStreams ?? 100, 1000);
  }

  send({ method, path, headers, body, signal }: LinkRequest): Promise<WireResponse> {
    return new Promise((resolve, reject) => {
      signal.throwIfAborted();
      const stream = this.#session.request({ ":method": method, ":path": path, ...headers }, { endStream: !body });
      const sentAt = this.#clock.elapsed();
      const cancel = (): void => {
        reject(signal.reason);
        stream.close(constants.NGHTTP2_CANCEL);
        stream.destroy();
        // A timeout with nothing received suggests a dead connection. A ping starts now, so that the retry takes another.
        if (signal.reason instanceof TimeoutError && this.#heardAt <= sentAt) this.#ping();
      };
      const fail = (error: unknown): void =>
        reject(connectionLost(this.#server, error, stream.rstCode !== constants.NGHTTP2_REFUSED_STREAM));
      signal.addEventListener("abort", cancel);
      this.#opened();
      stream.on("error", fail);
      stream.once("response", (reply) => {
        this.#heardAt = this.#clock.elapsed();
        stream.off("close", closedEarly);
        resolve({ status: reply[":status"] ?? 0, headers: reply, body: this.#read(stream, signal) });
      });
      const closedEarly = (): void => fail("it closed before answering");
      stream.once("close", closedEarly).once("close", () => {
        signal.removeEventListener("abort", cancel);
        this.#closed();
      });
      if (body) stream.end(body);
    });
  }

  close(error?: Error): void {
    this.#watchdog?.cancel();
    this.#session.destroy(error);
    // The session would wait for an orderly close, which a dead peer never sends.
    this.#socket.destroy();
  }

  #read(stream: ClientHttp2Stream, signal: Signal): AsyncIterable<Buffer> {
    return chunksOf(stream, {
      heard: () => {
        this.#heardAt = this.#clock.elapsed();
      },
      failure: (error) => (signal.aborted ? signal.reason : connectionLost(this.#server, error)),
    });
  }

  #opened(): void {
    if (this.#streams++ > 0) return;
    this.#session.ref();
    this.#watch();
  }

  /** An idle connection holds no timer, and does not keep the process alive. */
  #closed(): void {
    if (--this.#streams > 0) return;
    if (this.#isPinging) this.close();
    this.#watchdog?.cancel();
    this.#session.unref();
  }

  #watch(): void {
    const quietFor = this.#clock.elapsed() - this.#heardAt;
    // A request just sent gets a moment to show that a long-idle connection still works.
    const delay = Math.max(QUIET_BEFORE_PING - quietFor, 1000);
    this.#watchdog = this.#clock.after(delay, () =>
      this.#clock.elapsed() - this.#heardAt >= QUIET_BEFORE_PING ? this.#ping() : this.#watch(),
    );
  }

  #ping(): void {
    if (this.#isPinging || this.isClosed) return;
    this.#isPinging = true;
    this.#watchdog?.cancel();
    const dead = `lost the connection to ${this.#server.origin}: it did not answer a ping in 15s`;
    this.#watchdog = this.#clock.after(PING_TIMEOUT, () => this.close(new DeadConnectionError(dead)));
    this.#session.ping((error) => {
      if (error) return;
      this.#isPinging = false;
      this.#heardAt = this.#clock.elapsed();
      this.#watchdog?.cancel();
      if (this.#streams > 0) this.#watch();
    });
  }
}
