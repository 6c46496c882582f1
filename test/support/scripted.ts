import { connect } from "trimtab";
import { bodyOf } from "../../src/client/transport.ts";
import { seededRandom } from "../../src/time/random.ts";
import { VirtualClock } from "../../src/time/virtual-clock.ts";
import { abortable } from "../../src/time/wait.ts";

export const reply = (status, body, headers = {}) => ({
  status,
  headers: { "content-type": typeof body === "string" ? "text/plain" : "application/json", ...headers },
  body: bodyOf(typeof body === "string" ? body : JSON.stringify(body)),
});

export const refusal = (code, reason, more = {}, headers = {}) =>
  reply(code, { kind: "Status", apiVersion: "v1", code, reason, ...more }, headers);

export const object = (name, resourceVersion = "1", uid = `uid-${name}`) => ({
  metadata: { name, namespace: "default", uid, resourceVersion },
});

export const listOf = (items, resourceVersion, more = {}) =>
  reply(200, { items, metadata: { resourceVersion, ...more } });

export const never = ({ signal }) => abortable(signal, () => undefined);

/** A watch that gives these events, running any that is a function, and then ends. */
export const stream = (...events) => ({
  status: 200,
  headers: { "content-type": "application/json" },
  body: (async function* () {
    for (const event of events) {
      if (typeof event === "function") await event();
      else yield Buffer.from(`${JSON.stringify({ type: event[0], object: event[1] })}\n`);
    }
  })(),
});

/** A client in virtual time, whose server is a function of each request and of how many came before. */
export async function scripted(answer, options = {}) {
  const clock = new VirtualClock();
  const requests = [];
  const send = async (request) => {
    const query = Object.fromEntries(new URLSearchParams(request.path.split("?")[1]));
    requests.push({ ...request, query, at: clock.elapsed() });
    return answer(requests.at(-1), requests.length - 1, clock);
  };
  const client = await connect({
    transport: { host: "scripted", send, close() {} },
    clock,
    random: seededRandom(1),
    ...options,
  });
  return { client, clock, requests };
}
