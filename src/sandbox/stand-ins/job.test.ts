import { expect, test } from "vitest";
import { sandbox } from "../../../test/support/helpers.ts";
import { isConditionTrue, Job, Pod } from "../../index.ts";

const template = {
  metadata: { annotations: { "trimtab.dev/run-for": "5s" } },
  spec: { restartPolicy: "Never", containers: [{ name: "main", image: "example.com/job:1" }] },
};
const job = { metadata: { name: "report" }, spec: { template } };

test("the job stand-in runs a Job's pod, and marks the Job complete", async () => {
  const cluster = await sandbox({ standIns: ["scheduler", "nodes", "job"] });
  await cluster.client.create(Job, job);
  const read = async () => (await cluster.client.get(Job, job.metadata)).status;
  await cluster.until(async () => isConditionTrue((await read()).conditions, "Complete"));
  expect(await read()).toMatchObject({ succeeded: 1 });
  expect((await cluster.client.list(Pod)).items).toMatchObject([{ status: { phase: "Succeeded" } }]);
});

test("the job stand-in does not run by default", async () => {
  const cluster = await sandbox({ standIns: undefined });
  await cluster.client.create(Job, job);
  await cluster.advance("1m");
  expect((await cluster.client.list(Pod)).items).toEqual([]);
});
