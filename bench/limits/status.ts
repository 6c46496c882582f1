import { setMaxListeners } from "node:events";
import { connect } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { Node, Pod } from "trimtab";
import { inParallel } from "../fixtures.ts";
import { until } from "../plane.ts";
import type { LimitCase } from "./play.ts";

const SECONDS = 10;

/**
 * Each caller sends its requests at once, reads nothing, and connects again as soon as it is cut off.
 * The probe comes from another address, as a kubelet's does.
 */
function flood(name: string, callers: number, requests: string): LimitCase {
  return {
    name,
    flags: ["--controllers=podgc,nodelifecycle,taint-eviction-controller", "--terminated-pod-gc-threshold=1"],
    async load({ plane: { client }, statusUrl }) {
      // The page then has decisions to show.
      await client.create(Node, { metadata: { name: "n" } });
      await inParallel(300, 8, async (at) => {
        const spec = { nodeName: "n", containers: [{ name: "main", image: "none" }] };
        const pod = await client.create(Pod, { metadata: { name: `done-${at}` }, spec });
        await client.patch(Pod, pod, { merge: { status: { phase: "Succeeded" } } }, { subresource: "status" });
      });
      await until(async () => (await client.list(Pod)).items.length === 1);
      const signal = AbortSignal.timeout(SECONDS * 1000);
      setMaxListeners(callers, signal);
      const call = (): void => {
        const socket = connect({ port: Number(new URL(statusUrl).port), host: "127.0.0.1", localAddress: "127.0.0.2" });
        const end = (): void => void socket.destroy();
        signal.addEventListener("abort", end);
        socket.on("error", () => {});
        socket.on("close", () => {
          signal.removeEventListener("abort", end);
          if (!signal.aborted) call();
        });
        socket.write(requests);
      };
      for (let count = 0; count < callers; count++) call();
      while (!signal.aborted) {
        const { status } = await fetch(`${statusUrl}/healthz`, { signal: AbortSignal.timeout(5000) });
        if (status !== 200) throw new Error(`a probe got ${status}`);
        await sleep(500);
      }
    },
  };
}

const get = (path: string): string => `GET ${path} HTTP/1.1\r\nHost: x\r\n\r\n`;

export const statusLimits: LimitCase[] = [
  flood("100 callers, each pipelining 2,300 requests for the page", 100, get("/").repeat(2300)),
  flood("200 callers, each pipelining 2,300 requests for metrics", 200, get("/metrics").repeat(2300)),
  flood("1,000 callers who never finish a request", 1000, "GET /"),
];
