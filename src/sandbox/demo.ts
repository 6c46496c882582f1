import { Deployment, isConditionTrue, type Manager, Namespace, Node, Pod } from "../index.ts";
import { sleep } from "../time/wait.ts";
import { createNodes } from "./stand-ins/index.ts";

const namespace = "demo";
const REPORT_PERIOD = "4s";

/** Six nodes in three zones, a web Deployment, and a stream of short batch pods that gives pod GC something to do. */
export async function addDemo(manager: Manager): Promise<void> {
  const { client } = manager;
  await createNodes(client, 6);
  await client.create(Namespace, { metadata: { name: namespace } });
  const labels = { app: "web" };
  const containers = [{ name: "web", image: "example.com/web:1", resources: { requests: { cpu: "500m" } } }];
  await client.create(Deployment, {
    metadata: { name: "web", namespace },
    spec: { replicas: 6, selector: { matchLabels: labels }, template: { metadata: { labels }, spec: { containers } } },
  });

  const reports = Pod.select({}).where({ namespace, labels: { app: "report" } });
  let started = 0;
  manager
    .controller(Namespace.where({ fields: `metadata.name=${namespace}` }), { name: "demo-reports" })
    .reads(reports)
    .reconcile(async ({ metadata }, context) => {
      // The pods must not pile up for ever if pod GC is not running.
      if (metadata.deletionTimestamp || (await context.list(reports)).length >= 100) {
        return { requeueAfter: REPORT_PERIOD };
      }
      do {
        const annotations = { "trimtab.dev/run-for": "2s", "trimtab.dev/exit-code": ++started % 5 === 0 ? "1" : "0" };
        await context.client.create(reports, {
          metadata: { generateName: "report-", labels: { app: "report" }, annotations },
          spec: { restartPolicy: "Never", containers: [{ name: "report", image: "example.com/report:1" }] },
        });
      } while (started < 5);
      return { requeueAfter: REPORT_PERIOD };
    });
}

/** Waits until every node is ready. A manager that started sooner would conclude that every zone was down. */
export async function waitForNodes({ client, clock }: Manager): Promise<void> {
  const isReady = ({ status }: Node): boolean => isConditionTrue(status?.conditions, "Ready");
  while (!(await client.list(Node)).items.every(isReady)) await sleep(clock, 10);
}
