import { once } from "node:events";
import type { IncomingMessage } from "node:http";
import { type AddressInfo, BlockList, isIPv6, type Socket } from "node:net";
import { messageOf, TrimtabError } from "../../api/errors.ts";
import type { Address } from "../../settings/values.ts";
import { systemClock } from "../../time/clock.ts";
import { createOneRequestServer } from "../serving/one-request-server.ts";
import type { Metrics } from "./metrics.ts";
import { pacedRender } from "./paced-render.ts";
import { addProcessMetrics } from "./process-metrics.ts";

export interface StatusServer {
  url: string;
  close(): void;
}

interface Source {
  metrics: Metrics;
  problems(options?: { withRivals?: boolean }): string[];
  status(): object;
  readonly page: (() => Promise<string>) | undefined;
}

interface Answer {
  status: number;
  body: Buffer;
  type: string;
}

/** The answers on these paths name pods and nodes. */
const PRIVATE_PATHS = ["/", "/status"];

const LOOPBACK = new BlockList();
LOOPBACK.addSubnet("127.0.0.0", 8);
LOOPBACK.addAddress("::1", "ipv6");

const answerOf = (status: number, text: string, type = "text/plain; charset=utf-8"): Answer => ({
  status,
  body: Buffer.from(text),
  type,
});

/** Both ends count, since a service mesh's proxy passes remote callers on from a loopback address to the pod's own. */
export function isOverLoopback({ localAddress, remoteAddress }: Socket): boolean {
  return [localAddress, remoteAddress].every((it) => it && LOOPBACK.check(it, isIPv6(it) ? "ipv6" : "ipv4"));
}

const readinessOf = (problems: string[]): Answer =>
  problems.length === 0 ? answerOf(200, "ok\n") : answerOf(503, `${problems.join("\n")}\n`);

function routesOf(source: Source): Map<string, () => Promise<Answer>> {
  const { page } = source;
  const { registry } = source.metrics;
  const routes: Record<string, () => Answer | Promise<Answer>> = {
    "/healthz": () => answerOf(200, "ok\n"),
    "/readyz": () => readinessOf(source.problems()),
    // This route is for a pod's probe, since a pod that stayed unready beside a rival would hold up drains and upgrades.
    "/readyz?exclude=rivals": () => readinessOf(source.problems({ withRivals: false })),
    "/metrics": async () => {
      addProcessMetrics(registry);
      return answerOf(200, await registry.metrics(), registry.contentType);
    },
    "/status": () => answerOf(200, JSON.stringify(source.status()), "application/json"),
    ...(page && { "/": async () => answerOf(200, await page(), "text/html; charset=utf-8") }),
  };
  // Rendering costs real time, so the system's clock paces it even where the manager's clock is virtual.
  return new Map(Object.entries(routes).map(([path, render]) => [path, pacedRender(systemClock, render)]));
}

/** Serves `/healthz`, `/readyz`, `/status`, `/metrics` and the page of charts. No route changes anything. */
export async function serveStatus({ host, port }: Address, source: Source, isPublic: boolean): Promise<StatusServer> {
  const routes = routesOf(source);
  const answer = async ({ method, url = "" }: IncomingMessage, socket: Socket): Promise<Answer> => {
    const [path = ""] = url.split("?");
    if (method !== "GET" && method !== "HEAD") return answerOf(405, "only GET is served\n");
    if (PRIVATE_PATHS.includes(path) && !isPublic && !isOverLoopback(socket)) {
      return answerOf(403, `${path} answers only on loopback. For a pod, use kubectl port-forward\n`);
    }
    return (routes.get(url) ?? routes.get(path))?.() ?? answerOf(404, "try /healthz, /readyz, /status or /metrics\n");
  };
  const { server, close } = createOneRequestServer(async (request, response, socket) => {
    const { status, body, type } = await answer(request, socket).catch((it) => answerOf(500, `${messageOf(it)}\n`));
    const headers = { "content-type": type, "content-length": body.length, "x-content-type-options": "nosniff" };
    response.writeHead(status, headers).end(body);
  });
  await once(server.listen(port, host), "listening").catch((error) => {
    throw new TrimtabError(`cannot serve status on ${host ?? ""}:${port}: ${messageOf(error)}`);
  });
  const bound = server.address() as AddressInfo;
  return { url: `http://${bound.family === "IPv6" ? `[${bound.address}]` : bound.address}:${bound.port}`, close };
}
