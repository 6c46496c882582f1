import fc from "fast-check";
import { expect, test } from "vitest";
import { skewedClock } from "../../test/support/skewed-clock.ts";
import { connect } from "../client/connect.ts";
import { bodyOf } from "../client/transport.ts";
import { ServerClock } from "./server-clock.ts";
import { VirtualClock } from "./virtual-clock.ts";

const dateOf = (time) => new Date(time).toUTCString();

test("it stays within a second and the quickest reply of the server's time, however the local clock steps", () => {
  const exchange = fc.record({ there: fc.nat(30_000), back: fc.nat(30_000), step: fc.integer() });
  fc.assert(
    fc.property(fc.array(exchange, { minLength: 1 }), fc.boolean(), (exchanges, isLocalRight) => {
      const server = new VirtualClock();
      const local = skewedClock(server, 0);
      const clock = new ServerClock(local);
      let quickest = Infinity;
      for (const { there, back, step } of exchanges) {
        const sentAt = server.elapsed();
        server.jump(there);
        const date = dateOf(server.now());
        server.jump(back);
        clock.observe(date, sentAt);
        local.offset = isLocalRight ? 0 : step;
        quickest = Math.min(quickest, there + back);
        expect(Math.abs(clock.now() - server.now())).toBeLessThanOrEqual(isLocalRight ? 0 : 1000 + quickest);
      }
    }),
  );
});

test.for([
  ["/api/v1/nodes", 200, true],
  ["/api/v1/nodes", 502, false],
  ["/api/v1/namespaces/a/pods/b/proxy/", 200, false],
  ["/apis/metrics.k8s.io/v1beta1/pods", 200, false],
])("the date of a reply to %s with status %i is believed: %s", async ([path, status, isBelieved]) => {
  const clock = new VirtualClock();
  const headers = { "content-type": "application/json", date: dateOf(clock.now() + 3_600_000) };
  const transport = { host: "test", send: async () => ({ status, headers, body: bodyOf("{}") }), close() {} };
  const client = await connect({ transport, clock });
  await client.request(path).catch(() => {});
  expect(client.clock.now() - clock.now()).toBe(isBelieved ? 3_600_000 : 0);
});
