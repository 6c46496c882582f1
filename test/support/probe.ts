/**
 * A program that asks for `/version` once for each of its arguments, and prints a line for each: "ok", or the error.
 * An argument is JSON: `{ kubeconfig }`, or `{ kubeconfig, hook }` to ask as a drain hook with those options would.
 * Tests run it to watch its stderr, or to use another version of Node.
 */
import { Endpoint } from "../../src/controllers/rollout/hooks/endpoint.ts";
import { connect } from "../../src/index.ts";

async function askAsHook(client, hook) {
  const drain = { client, clock: client.clock, namespace: "default" };
  const endpoint = new Endpoint({ scheme: "HTTPS", requestTimeout: 60_000, ...hook }, drain);
  const status = await endpoint.send({ host: "127.0.0.1", port: hook.port }, "GET", "/version");
  if (status !== 200) throw new Error(`HTTP ${status}`);
}

for (const { kubeconfig, hook } of process.argv.slice(2).map((text) => JSON.parse(text))) {
  let client;
  try {
    client = await connect({ kubeconfig });
    await (hook ? askAsHook(client, hook) : client.request("/version"));
    console.log("ok");
  } catch (error) {
    console.log(error.message);
  } finally {
    client?.close();
  }
}
