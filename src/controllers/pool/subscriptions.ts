/**
 * Which owners to tell of a change. An owner is told once, and subscribes again at its next reconcile, so a burst of changes
 * costs no more than the reconciles that the burst causes.
 */
export class Subscriptions {
  readonly #byTopic = new Map<string, Set<string>>();
  readonly #byOwner = new Map<string, string[]>();

  /** Replaces the owner's topics. */
  set(owner: string, topics: string[]): void {
    this.delete(owner);
    this.#byOwner.set(owner, topics);
    for (const topic of topics) this.#byTopic.set(topic, (this.#byTopic.get(topic) ?? new Set<string>()).add(owner));
  }

  delete(owner: string): void {
    for (const topic of this.#byOwner.get(owner) ?? []) {
      const owners = this.#byTopic.get(topic);
      if (owners?.delete(owner) && owners.size === 0) this.#byTopic.delete(topic);
    }
    this.#byOwner.delete(owner);
  }

  /** Gives the topic's owners, and ends their subscriptions to that topic. */
  take(topic: string): Iterable<string> {
    const owners = this.#byTopic.get(topic) ?? [];
    this.#byTopic.delete(topic);
    return owners;
  }
}
