import type { Socket } from "node:net";

/** The same for a connection and for the TLS socket on it. */
const keyOf = ({ localPort, remoteAddress, remotePort }: Socket): string =>
  `${localPort} ${remoteAddress} ${remotePort}`;

/**
 * Anyone can connect, and must not use up our descriptors. Of the connections not yet let in, the oldest from the
 * address that has most gives way, so that a flood costs only its sender.
 */
export class Connections {
  readonly #all = new Set<Socket>();
  /** The address of each, by its key. */
  readonly #strangers = new Map<string, string>();
  /** By address and then by key, oldest first. */
  readonly #strangersFrom = new Map<string, Map<string, Socket>>();

  add(socket: Socket, mostStrangers: number): void {
    const [key, address] = [keyOf(socket), socket.remoteAddress ?? ""];
    this.#all.add(socket);
    this.#strangers.set(key, address);
    this.#strangersFrom.set(address, (this.#strangersFrom.get(address) ?? new Map<string, Socket>()).set(key, socket));
    socket.once("close", () => {
      this.#all.delete(socket);
      if (this.#strangersFrom.get(address)?.get(key) === socket) this.#forget(key);
    });
    if (this.#strangers.size <= mostStrangers) return;
    const largest = [...this.#strangersFrom.values()].reduce((a, b) => (b.size > a.size ? b : a));
    const [oldest, stranger] = largest.entries().next().value as [string, Socket];
    this.#forget(oldest);
    stranger.destroy();
  }

  /** `count` is called only the first time, and if it throws the connection stays a stranger's. */
  admit(socket: Socket, count: () => void): void {
    if (!this.#strangers.has(keyOf(socket))) return;
    count();
    this.#forget(keyOf(socket));
  }

  destroy(): void {
    for (const socket of this.#all) socket.destroy();
  }

  #forget(key: string): void {
    const address = this.#strangers.get(key) ?? "";
    const group = this.#strangersFrom.get(address);
    this.#strangers.delete(key);
    if (group?.delete(key) && group.size === 0) this.#strangersFrom.delete(address);
  }
}
