/** One HTTP request to a server that may misbehave. Its time, memory and work are bounded, whatever the reply. */
import type { ClientRequest, IncomingMessage } from "node:http";
import { type Clock, formatDuration, type Timer, TrimtabError } from "../../../index.ts";

const LARGEST_REPLY = 32 * 2 ** 20;
const MOST_INTERIM_REPLIES = 100;

/** Takes a reply's body piece by piece. The next piece is not read until the reader returns. */
export type BodyReader = (text: string) => Promise<void> | void;

interface Exchange {
  payload: string | undefined;
  /** Milliseconds for the whole exchange, from connecting to the end of the body. */
  timeout: number;
  clock: Clock;
  /** Only the body of a 200 is given to `read`. Any other body is read and dropped. */
  read: BodyReader | undefined;
}

/** Gives the reply's status once its body has ended. The connection is then closed, whether or not the request succeeded. */
export function exchange(request: ClientRequest, { payload, timeout, clock, read }: Exchange): Promise<number> {
  let expiry: Timer | undefined;
  return new Promise<number>((resolve, reject) => {
    const fail = (why: string): void => {
      reject(new TrimtabError(why));
      request.destroy();
    };
    // The timer ends the wait itself: in some states, destroying a request emits no event.
    expiry = clock.after(timeout, () => fail(`no answer in ${formatDuration(timeout)}`));
    let interimReplies = 0;
    request
      .on("error", reject)
      .on("information", () => {
        if (++interimReplies > MOST_INTERIM_REPLIES) fail(`it sent over ${MOST_INTERIM_REPLIES} interim replies`);
      })
      .on("upgrade", (_response, socket) => {
        socket.destroy();
        fail("it switched to another protocol");
      })
      .on("response", (response) => readReply(response, read, clock).then(resolve, reject))
      .end(payload);
  }).finally(() => {
    expiry?.cancel();
    request.destroy();
  });
}

async function readReply(response: IncomingMessage, read: BodyReader | undefined, clock: Clock): Promise<number> {
  const { statusCode = 0, socket } = response;
  for await (const text of response.setEncoding("utf8")) {
    // The bytes are counted on the wire, since the framing of tiny chunks is work too.
    if (socket.bytesRead > LARGEST_REPLY) throw new TrimtabError(`the reply is over ${LARGEST_REPLY / 2 ** 20} MiB`);
    await clock.yieldIfBusy?.();
    if (statusCode === 200) await read?.(text);
  }
  return statusCode;
}
