export interface Ticket {
  readonly isGranted: boolean;
  /** Gives back what was granted, or stops waiting for it. Call this once. */
  release(): void;
}

interface Request {
  amount: number;
  isGranted: boolean;
  onGranted(): void;
}

interface Account {
  held: number;
  waiting: Set<Request>;
}

/**
 * Shares out something scarce, so that no namespace can take it all: a namespace may hold only as much as is still
 * free. A lone namespace gets about half, and two get a third each. A namespace that holds nothing never waits.
 */
export class Shares {
  readonly #capacity: () => number;
  readonly #accounts = new Map<string, Account>();
  readonly #inLine = new Set<Account>();
  #held = 0;

  constructor(capacity: () => number) {
    this.#capacity = capacity;
  }

  /** A namespace's requests are granted in the order that they came. `onGranted` is called only for one that had to wait. */
  ask(namespace: string, amount: number, onGranted: () => void): Ticket {
    const account = this.#accounts.get(namespace) ?? { held: 0, waiting: new Set<Request>() };
    this.#accounts.set(namespace, account);
    const request = { amount, isGranted: false, onGranted };
    if (account.waiting.size > 0 || !this.#tryToGrant(account, request)) {
      account.waiting.add(request);
      this.#inLine.add(account);
    }
    const release = (): void => {
      if (!account.waiting.delete(request)) {
        account.held -= amount;
        this.#held -= amount;
      }
      this.#serve();
      if (account.held === 0) this.#accounts.delete(namespace);
    };
    return Object.assign(request, { release });
  }

  /** Waits for the amount, and holds it until the work ends. */
  async holding<T>(namespace: string, amount: number, work: () => Promise<T>): Promise<T> {
    let ticket: Ticket | undefined;
    await new Promise<void>((resolve) => {
      ticket = this.ask(namespace, amount, resolve);
      if (ticket.isGranted) resolve();
    });
    return work().finally(ticket?.release);
  }

  #tryToGrant(account: Account, request: Request): boolean {
    if (account.held > 0 && account.held + request.amount > this.#capacity() - this.#held) return false;
    account.held += request.amount;
    this.#held += request.amount;
    request.isGranted = true;
    return true;
  }

  #serve(): void {
    for (const account of this.#inLine) {
      for (const request of account.waiting) {
        if (!this.#tryToGrant(account, request)) break;
        account.waiting.delete(request);
        request.onGranted();
      }
      if (account.waiting.size === 0) this.#inLine.delete(account);
    }
  }
}
