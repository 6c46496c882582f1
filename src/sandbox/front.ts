import { randomBytes, timingSafeEqual } from "node:crypto";
import { once } from "node:events";
import type { IncomingMessage, ServerResponse } from "node:http";
import { createServer } from "node:https";
import type { AddressInfo } from "node:net";
import { pipeline } from "node:stream/promises";
import { formatYaml } from "../documents/format.ts";
import { selfSigned } from "../runtime/serving/self-signed.ts";
import { Scope } from "../time/scope.ts";
import { Refusal } from "./refusal.ts";
import type { ApiServer } from "./server/api-server.ts";
import { LARGEST_BODY } from "./server/request.ts";

export interface Front {
  url: string;
  /** The text of a kubeconfig that reaches the sandbox. */
  kubeconfig: string;
  close(): void;
}

/** Serves the sandbox over HTTPS on loopback, to clients that have the kubeconfig's token. */
export async function serveOverHttps(api: ApiServer): Promise<Front> {
  const token = randomBytes(32).toString("hex");
  const { cert, key } = await selfSigned("trimtab-sandbox", "127.0.0.1");
  const server = createServer({ cert, key }, (request, response) => {
    answer(api, Buffer.from(`Bearer ${token}`), request, response).catch(() => response.destroy());
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const url = `https://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const name = "trimtab-sandbox";
  const kubeconfig = formatYaml({
    apiVersion: "v1",
    kind: "Config",
    "current-context": name,
    clusters: [{ name, cluster: { server: url, "certificate-authority-data": Buffer.from(cert).toString("base64") } }],
    users: [{ name, user: { token } }],
    contexts: [{ name, context: { cluster: name, user: name } }],
  });
  return { url, kubeconfig, close: () => void server.close().closeAllConnections() };
}

async function answer(
  api: ApiServer,
  authorization: Buffer,
  request: IncomingMessage,
  response: ServerResponse,
): Promise<void> {
  const { method = "GET", url: path = "/", headers } = request;
  const offered = Buffer.from(headers.authorization ?? "");
  if (offered.length !== authorization.length || !timingSafeEqual(offered, authorization)) {
    response
      .writeHead(401, { "content-type": "application/json" })
      .end(JSON.stringify(new Refusal(401, "Unauthorized", "Unauthorized")));
    return;
  }
  // Chunks past the limit are dropped. The kept part is already over the limit, so the server refuses it.
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of request) {
    if (size <= LARGEST_BODY) chunks.push(chunk);
    size += chunk.length;
  }
  const signal = new Scope();
  response.on("close", () => signal.abort());
  const reply = await api.send({ method, path, headers, body: Buffer.concat(chunks), signal });
  response.writeHead(reply.status, reply.headers).flushHeaders();
  await pipeline(reply.body, response);
}
