export interface Link<T> {
  readonly value: T;
  ahead: Link<T> | undefined;
  behind: Link<T> | undefined;
}

/** First in, first out. Leaving from the middle takes constant time. */
export class LinkedList<T> {
  front: Link<T> | undefined;
  size = 0;
  #back: Link<T> | undefined;

  push(value: T): Link<T> {
    const link = { value, ahead: this.#back, behind: undefined };
    if (this.#back) this.#back.behind = link;
    else this.front = link;
    this.#back = link;
    this.size++;
    return link;
  }

  remove({ ahead, behind }: Link<T>): void {
    if (ahead) ahead.behind = behind;
    else this.front = behind;
    if (behind) behind.ahead = ahead;
    else this.#back = ahead;
    this.size--;
  }
}
