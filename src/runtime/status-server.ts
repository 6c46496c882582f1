import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { messageOf, TrimtabError } from "../api/errors.ts";
import type { Address } from "../settings/values.ts";
import type { Metrics } from "./metrics.ts";

export interface StatusServer {
  url: string;
  close(): void;
}

/** Serves `/healthz`, `/readyz`, `/status`, `/metrics` and the page of charts. No route changes anything. */
export async function serveStatus(
  { host, port }: Address,
  manager: { metrics: Metrics; problems(): string[]; status(): object; page: (() => Promise<string>) | undefined },
): Promise<StatusServer> {
  const { metrics } = manager;
  const answer = async (path: string | undefined): Promise<[status: number, body: string, type?: string]> => {
    if (path === "/" && manager.page) return [200, await manager.page(), "text/html; charset=utf-8"];
    if (path === "/healthz") return [200, "ok\n"];
    if (path === "/metrics") return [200, await metrics.registry.metrics(), metrics.registry.contentType];
    if (path === "/status") return [200, JSON.stringify(manager.status()), "application/json"];
    if (path !== "/readyz") return [404, "try /healthz, /readyz, /status or /metrics\n"];
    const found = manager.problems();
    return found.length === 0 ? [200, "ok\n"] : [503, `${found.join("\n")}\n`];
  };
  const server = createServer(async ({ method, url }, response) => {
    const [status, body, type = "text/plain; charset=utf-8"] =
      method === "GET" || method === "HEAD"
        ? await answer(url?.split("?")[0]).catch((error) => [500, `${messageOf(error)}\n`, undefined] as const)
        : [405, "only GET is served\n", undefined];
    response.writeHead(status, { "content-type": type, "x-content-type-options": "nosniff" }).end(body);
  });
  await once(server.listen(port, host), "listening").catch((error) => {
    throw new TrimtabError(`cannot serve status on ${host ?? ""}:${port}: ${messageOf(error)}`);
  });
  const bound = server.address() as AddressInfo;
  return {
    url: `http://${bound.family === "IPv6" ? `[${bound.address}]` : bound.address}:${bound.port}`,
    close: () => void server.close().closeAllConnections(),
  };
}
