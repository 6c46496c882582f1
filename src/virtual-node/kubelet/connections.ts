import type { Socket } from "node:net";

/** The same for a connection and for the TLS socket on it. */
const keyOf = ({ localPort, remoteAddress, remotePort }: Socket): string =>
  `${localPort} ${remoteAddress} ${remotePort}`;

/** Anyone can connect, and must not use up our descriptors: of the connections not yet let in, the oldest give way. */
export class Connections {
  readonly #all = new Set<Socket>();
  readonly #strangers = new Map<string, Socket>();

  add(socket: Socket, mostStrangers: number): void {
    const key = keyOf(socket);
    this.#all.add(socket);
    this.#strangers.set(key, socket);
    socket.once("close", () => {
      this.#all.delete(socket);
      if (this.#strangers.get(key) === socket) this.#strangers.delete(key);
    });
    for (const [oldest, stranger] of this.#strangers) {
      if (this.#strangers.size <= mostStrangers) break;
      this.#strangers.delete(oldest);
      stranger.destroy();
    }
  }

  admit(socket: Socket): void {
    this.#strangers.delete(keyOf(socket));
  }

  destroy(): void {
    for (const socket of this.#all) socket.destroy();
  }
}
