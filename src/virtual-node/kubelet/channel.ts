import { Duplex } from "node:stream";

/** Sends a channel's bytes. `done` is called once they have left. */
export interface ChannelWriter {
  send(data: Buffer, done: (error?: Error | null) => void): void;
  finish(): void;
}

/** One of the streams that share a connection. */
export class Channel extends Duplex {
  readonly #writer: ChannelWriter;
  #hasEnded = false;
  #onRoom: (() => void) | undefined;

  constructor(writer: ChannelWriter) {
    super();
    this.#writer = writer;
    // The error is ignored here. A failure ends the whole connection, which is how the channel's users learn of it.
    this.on("error", () => {});
  }

  /** Gives a promise if the reader is behind. With no flow control, the whole connection must then wait. */
  receive(data: Buffer): Promise<void> | undefined {
    if (this.#hasEnded || this.destroyed || data.length === 0 || this.push(data)) return undefined;
    return new Promise((resolve) => {
      const earlier = this.#onRoom;
      this.#onRoom = () => resolve(earlier?.());
    });
  }

  receiveEnd(): void {
    if (!this.#hasEnded) this.push(null);
    this.#hasEnded = true;
  }

  override _read(): void {
    this.#onRoom?.();
    this.#onRoom = undefined;
  }

  override _write(data: Buffer, _encoding: string, done: (error?: Error | null) => void): void {
    this.#writer.send(data, done);
  }

  override _final(done: () => void): void {
    this.#writer.finish();
    done();
  }

  override _destroy(error: Error | null, done: (error: Error | null) => void): void {
    this._read();
    done(error);
  }
}
