/** Limits what authorized callers may hold at once. Most come through the API server, and so share one name. */
import type { EventEmitter } from "node:events";
import { type KubeObject, keyOf } from "../../index.ts";
import { HttpError } from "./http-error.ts";

const STREAMS = { pod: 64, namespace: 256, all: 1024 };
/** Each read holds a sample or a list of the node's pods until its reader has taken it all. */
const READS = 32;
/** Each forwarded connection takes two channels. */
const CHANNELS = 4096;
/** This is twice the size of the largest WebSocket message. */
const UNREAD_BYTES = 64 * 1024 * 1024;

/** An amount that its users take from and give back. */
export interface Share {
  /** Takes nothing, and gives false, if that much is not left. */
  take(amount: number): boolean;
  giveBack(amount: number): void;
}

/** What the streams to the pods of one namespace have between them. */
export interface Shares {
  /** The number of SPDY streams. */
  channels: Share;
  /** The bytes of WebSocket messages that have yet to be read. */
  unreadBytes: Share;
}

/** Keeps a count for each name, while it is above 0. */
export class Quotas {
  readonly #used = new Map<string, number>();

  /** Counts one of `what` until `holder` closes. Throws an HttpError if there are `most` already. */
  hold(what: string, most: number, holder: EventEmitter): void {
    const share = this.#shareOf(what, most);
    if (!share.take(1)) throw new HttpError(429, `there are ${most} ${what} already, which is the limit`);
    holder.once("close", () => share.giveBack(1));
  }

  /** Counts a read of a node's pods or stats until `holder` closes. */
  holdRead(caller: string, nodeName: string, holder: EventEmitter): void {
    this.hold(`reads of node ${nodeName} by ${caller}`, READS, holder);
  }

  /** Counts a log, exec, attach or port-forward until `holder` closes. */
  holdStream(pod: KubeObject, holder: EventEmitter): Shares {
    const { namespace } = pod.metadata;
    this.hold(`streams to pod ${keyOf(pod)}`, STREAMS.pod, holder);
    this.hold(`streams to namespace ${namespace}`, STREAMS.namespace, holder);
    this.hold("streams", STREAMS.all, holder);
    return {
      channels: this.#shareOf(`channels to ${namespace}`, CHANNELS),
      unreadBytes: this.#shareOf(`bytes to ${namespace}`, UNREAD_BYTES),
    };
  }

  #shareOf(name: string, most: number): Share {
    const add = (amount: number): boolean => {
      const used = (this.#used.get(name) ?? 0) + amount;
      if (amount > 0 && used > most) return false;
      if (used > 0) this.#used.set(name, used);
      else this.#used.delete(name);
      return true;
    };
    return { take: add, giveBack: (amount) => void add(-amount) };
  }
}
