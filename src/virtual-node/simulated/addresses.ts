const FIRST = 240;
const COUNT = 2 ** 24;

/**
 * Gives pods distinct addresses in 240.0.0.0/8, which is reserved, so that a Service never sends their traffic to a
 * real host. An address is derived from the pod's UID, and so needs no record across a restart.
 */
export class Addresses {
  readonly #taken = new Set<string>();

  take(uid: string, had: string | undefined): string {
    let number = [...uid].reduce((hash, letter) => (Math.imul(hash, 31) + letter.charCodeAt(0)) & (COUNT - 1), 0);
    let address = had ?? addressOf(number);
    while (!had && this.#taken.has(address)) address = addressOf(++number);
    this.#taken.add(address);
    return address;
  }

  free(address: string): void {
    this.#taken.delete(address);
  }
}

function addressOf(number: number): string {
  return [FIRST, (number >> 16) & 255, (number >> 8) & 255, number & 255].join(".");
}
