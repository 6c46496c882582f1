import { once, setMaxListeners } from "node:events";
import type { Socket } from "node:net";
import type { Clock } from "../../index.ts";
import { inSlice } from "../slices.ts";
import { Channel } from "./channel.ts";
import { Liveness } from "./liveness.ts";
import type { Share } from "./quotas.ts";
import { HeaderCodec, uint32 } from "./spdy-headers.ts";

const CONTROL = 0x8003;
const [SYN_STREAM, SYN_REPLY, RST_STREAM, PING, HEADERS] = [1, 2, 3, 6, 8];
const FIN = 0x01;
const [REFUSED_STREAM, CANCEL] = [3, 5];
const ID_MASK = 0x7fffffff;
const LARGEST_CONTROL_FRAME = 64 * 1024;
const LARGEST_DATA_FRAME = 1024 * 1024;
/** Each new stream gets a reply, so a peer that has left this much unread opens no more until it has read it. */
const LARGEST_BACKLOG = 1024 * 1024;
/** The id of the server's pings, which SPDY requires to be even. */
const OUR_PING = 2;

export type StreamHandler = (channel: Channel, headers: Map<string, string>) => void;

/** The server's end of SPDY/3.1, as Kubernetes speaks it: the client opens the streams, and no one keeps to a window. */
export class SpdySession {
  readonly #socket: Socket;
  readonly #clock: Clock;
  readonly #share: Share;
  readonly #onStream: StreamHandler;
  readonly #incoming: AsyncIterator<Buffer>;
  readonly #codec = new HeaderCodec();
  readonly #channels = new Map<number, Channel>();
  readonly #closed = new AbortController();
  readonly #liveness: Liveness;
  #unread: Buffer = Buffer.alloc(0);
  #isWaitingForReader = false;

  constructor(socket: Socket, clock: Clock, share: Share, onStream: StreamHandler) {
    this.#clock = clock;
    this.#share = share;
    this.#socket = socket.setNoDelay(true);
    this.#onStream = onStream;
    this.#incoming = socket[Symbol.asyncIterator]();
    this.#liveness = new Liveness(clock, {
      ping: () => this.#control(PING, uint32(OUR_PING)),
      isBackedUp: () => this.#isWaitingForReader || socket.writableLength > 0,
      drop: () => socket.destroy(),
    });
    // Each forwarded connection adds a listener to the signal.
    setMaxListeners(Infinity, this.#closed.signal);
    socket.once("close", () => this.#end());
    this.#readFrames().catch(() => {
      socket.destroy();
      this.#end();
      this.#codec.close();
    });
  }

  /** Aborts when the connection has gone. */
  get signal(): AbortSignal {
    return this.#closed.signal;
  }

  /**
   * Reading goes on until the peer hangs up, because closing with bytes unread would make the peer lose the last bytes
   * sent to it.
   */
  close(): void {
    this.#socket.end();
    for (const channel of this.#channels.values()) channel.destroy();
  }

  #end(): void {
    this.#liveness.stop();
    this.#closed.abort();
    for (const channel of this.#channels.values()) channel.destroy();
  }

  /** Ends only by throwing. */
  async #readFrames(): Promise<never> {
    for (;;) {
      const head = await inSlice(this.#clock, () => this.#read(8));
      const [word, flags, length] = [head.readUInt32BE(0), head.readUInt8(4), head.readUIntBE(5, 3)];
      if (word <= ID_MASK) {
        await this.#readData(this.#channels.get(word), length);
        if (flags & FIN) this.#channels.get(word)?.receiveEnd();
      } else if (word >>> 16 === CONTROL && length <= LARGEST_CONTROL_FRAME) {
        await this.#onControlFrame(word & 0xffff, flags, await this.#read(length));
      } else {
        throw new RangeError("that is not SPDY/3");
      }
    }
  }

  async #readData(channel: Channel | undefined, length: number): Promise<void> {
    for (let left = length; left > 0; ) {
      const data = await this.#readUpTo(left);
      left -= data.length;
      this.#isWaitingForReader = true;
      await channel?.receive(data);
      this.#isWaitingForReader = false;
    }
  }

  async #onControlFrame(type: number, flags: number, body: Buffer): Promise<void> {
    const id = (): number => body.readUInt32BE(0) & ID_MASK;
    if (type === SYN_STREAM) await this.#accept(id(), flags, await this.#codec.decode(body.subarray(10)));
    // These headers are not used, but the next block cannot be inflated unless this one is.
    if (type === HEADERS) await this.#codec.decode(body.subarray(4));
    if (type === RST_STREAM) this.#channels.get(id())?.destroy();
    if (type === PING && id() % 2 === 1 && !this.#socket.writableNeedDrain) this.#control(PING, body);
  }

  async #accept(id: number, flags: number, headers: Map<string, string>): Promise<void> {
    const reset = (status: number): void => this.#control(RST_STREAM, Buffer.concat([uint32(id), uint32(status)]));
    if (this.#socket.writableLength > LARGEST_BACKLOG) await once(this.#socket, "drain", { signal: this.signal });
    if (this.#channels.has(id) || !this.#share.take(1)) return reset(REFUSED_STREAM);
    const block = await this.#codec.encode({}).catch(() => undefined);
    if (!block || this.signal.aborted) return this.#share.giveBack(1);
    this.#control(SYN_REPLY, Buffer.concat([uint32(id), block]));
    const channel = new Channel({
      send: (data, done) => {
        for (let at = 0; at < data.length; at += LARGEST_DATA_FRAME) {
          const end = at + LARGEST_DATA_FRAME;
          this.#send(id, 0, data.subarray(at, end), end >= data.length ? done : undefined);
        }
        if (data.length === 0) done();
      },
      finish: () => this.#send(id, FIN, Buffer.alloc(0)),
    });
    this.#channels.set(id, channel);
    channel.once("close", () => {
      this.#channels.delete(id);
      this.#share.giveBack(1);
      if (!channel.writableFinished) reset(CANCEL);
    });
    if (flags & FIN) channel.receiveEnd();
    this.#onStream(channel, headers);
  }

  #control(type: number, body: Buffer): void {
    this.#send(CONTROL * 0x10000 + type, 0, body);
  }

  #send(word: number, flags: number, body: Buffer, done?: (error?: Error | null) => void): void {
    const frame = Buffer.concat([uint32(word), uint32(flags * 2 ** 24 + body.length), body]);
    if (this.#socket.writable) this.#socket.write(frame, done);
    else done?.(new Error("the connection has closed"));
  }

  async #read(length: number): Promise<Buffer> {
    const parts: Buffer[] = [];
    for (let left = length; left > 0; left -= (parts.at(-1) as Buffer).length) parts.push(await this.#readUpTo(left));
    return Buffer.concat(parts);
  }

  async #readUpTo(most: number): Promise<Buffer> {
    while (this.#unread.length === 0) {
      const { done, value } = await this.#incoming.next();
      if (done) throw new Error("the peer has hung up");
      this.#unread = value;
      this.#liveness.heard();
    }
    const taken = this.#unread.subarray(0, most);
    this.#unread = this.#unread.subarray(most);
    return taken;
  }
}
