import type { Clock } from "../../index.ts";
import { InvalidInputError } from "../provider.ts";
import type { Shares } from "./quotas.ts";
import type { Exchange } from "./routes.ts";
import { SpdySession, type StreamHandler } from "./spdy.ts";
import { WebSocketSession } from "./websocket.ts";

/** How long a caller has to open the streams that belong together. */
export const TIME_TO_OPEN = 30_000;

/** The protocols that are served, best first. Versions before v4 cannot carry an exit code. */
export const CHANNEL_PROTOCOLS = ["v5.channel.k8s.io", "v4.channel.k8s.io"];

/** An exchange that is to become a stream. */
export interface Streaming extends Exchange {
  clock: Clock;
  shares: Shares;
}

export function isWebSocket({ request, response }: Exchange): boolean {
  return !response && request.headers.upgrade?.toLowerCase() === "websocket";
}

export function upgradeToSpdy(exchange: Streaming, protocols: string[], onStream: StreamHandler): SpdySession {
  const { request, response, clock, shares } = exchange;
  if (response || request.headers.upgrade?.toLowerCase() !== "spdy/3.1") {
    throw new InvalidInputError("this route needs an upgrade, to SPDY/3.1 or websocket");
  }
  const protocol = choose(protocols, request.headers["x-stream-protocol-version"]);
  request.socket.write(
    `HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: SPDY/3.1\r\nX-Stream-Protocol-Version: ${protocol}\r\n\r\n`,
  );
  return new SpdySession(request.socket, clock, shares.channels, onStream);
}

export function upgradeToWebSocket(
  { request, clock, shares }: Streaming,
  onOpen: (it: WebSocketSession) => void,
): void {
  WebSocketSession.accept(
    request,
    choose(CHANNEL_PROTOCOLS, request.headers["sec-websocket-protocol"]),
    clock,
    shares.unreadBytes,
    onOpen,
  );
}

function choose(ours: string[], offers: string | string[] | undefined): string {
  const offered = String(offers).split(/\s*,\s*/);
  const chosen = ours.find((protocol) => offered.includes(protocol));
  if (!chosen) throw new InvalidInputError(`offer one of these protocols: ${ours.join(", ")}`);
  return chosen;
}
