import { readBody } from "../../src/client/transport.ts";

export const PATCH_TYPES = {
  merge: "application/merge-patch+json",
  json: "application/json-patch+json",
  strategic: "application/strategic-merge-patch+json",
  apply: "application/apply-patch+yaml",
};

/** One request, with no retry and no error for a refusal. */
export function send(client, method, path, body, headers = {}) {
  return client.connection.transport.send({
    method,
    path,
    headers: { "user-agent": "raw", accept: "application/json", "content-type": "application/json", ...headers },
    body: typeof body === "string" ? body : JSON.stringify(body),
    flow: "raw",
    signal: AbortSignal.timeout(30_000),
  });
}

/** The same, with its reply read. */
export async function raw(client, method, path, body, headers = {}) {
  const response = await send(client, method, path, body, headers);
  const text = (await readBody(response)).toString();
  const isJson = /json/.test(response.headers["content-type"]) && !path.includes("watch=");
  return { code: response.status, headers: response.headers, body: isJson ? JSON.parse(text) : text };
}
