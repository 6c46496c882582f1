// Another client of the cluster: small gets and writes in turn, at a rate that does not wait for the replies.
import { setTimeout as sleep } from "node:timers/promises";
import { ConfigMap, connect } from "trimtab";

const PERIOD = 10;
const OBJECTS = 100;
const WARM_UP = 300;

const now = () => performance.timeOrigin + performance.now();
const client = (await connect({ name: "bystander" })).with({ urgent: true });
const targets = Array.from({ length: OBJECTS }, (_, at) => ({ name: `bystander-${at}`, namespace: "default" }));
for (const metadata of targets) await client.create(ConfigMap, { metadata });

const requests = [];
process.on("disconnect", () => process.exit());
process.on("message", async ({ from, to }) => {
  process.send(await Promise.all(requests.filter(({ due }) => due >= from && due <= to).map((it) => it.latency)));
});

for (let turn = 0, due = now(); ; turn++, due += PERIOD) {
  while (now() < due) await sleep(Math.ceil(due - now()));
  const target = targets[(turn >> 1) % OBJECTS];
  const reply =
    turn % 2
      ? client.patch(ConfigMap, target, { merge: { data: { turn: `${turn}` } } })
      : client.get(ConfigMap, target);
  // From when it was due, so that a late start hides nothing.
  const from = due;
  requests.push({ due, latency: reply.then(() => now() - from) });
  if (turn === WARM_UP) process.send("ready");
}
