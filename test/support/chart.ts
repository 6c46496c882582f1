import { execFile } from "node:child_process";
import { randomUUID } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { promisify } from "node:util";
import { parseAllDocuments } from "yaml";
import { CHART } from "../../scripts/chart-files.ts";
import { chosenControllers, runSettings } from "../../src/app/settings.ts";
import { loadSettings } from "../../src/settings/load.ts";
import { requireBinary } from "../../src/testing/binaries.ts";
import { kubectlFor, trimtab } from "./cli.ts";
import { tokenFor } from "./plane.ts";

/** A control plane, or a real test cluster. */
const kubeconfigOf = (cluster) => (typeof cluster.kubeconfig === "string" ? cluster.kubeconfig : cluster.kubeconfig());

/** Gives what helm printed, and throws if it failed. */
export async function helm(cluster, args, values = {}) {
  const KUBECONFIG = await kubeconfigOf(cluster);
  const running = promisify(execFile)(requireBinary("helm"), [...args, CHART, "--values=-"], {
    env: { KUBECONFIG, HOME: `${KUBECONFIG}-home` },
  });
  running.child.stdin.end(JSON.stringify({ image: { repository: "example.com/trimtab" }, ...values }));
  return (await running).stdout;
}

export const objectsIn = (text) => parseAllDocuments(text).flatMap((document) => document.toJS() ?? []);

/** A kubeconfig that has only the account's token. */
export async function signedInAs(cluster, account) {
  const { token } = await tokenFor(cluster, account);
  const admin = await kubeconfigOf(cluster);
  const config = { ...JSON.parse(readFileSync(admin, "utf8")), users: [{ name: "test", user: { token } }] };
  const path = `${admin}-${randomUUID()}`;
  writeFileSync(path, JSON.stringify(config), { mode: 0o600 });
  return path;
}

/** Installs the chart for these flags' controllers, with no pod, and gives its account's kubeconfig. */
export async function chartAccount(cluster, flags, name = `trimtab-${randomUUID().slice(0, 8)}`) {
  const settings = await loadSettings(runSettings, flags);
  await helm(cluster, ["upgrade", "--install", "--no-hooks", "--namespace=kube-system", "--skip-crds", name], {
    replicas: 0,
    controllers: chosenControllers(settings).map((it) => it.name),
    config: { pool: { yurtAppDaemon: { enabled: settings.pool.yurtAppDaemon.enabled } } },
  });
  return signedInAs(cluster, { namespace: "kube-system", name });
}

/** Applies what `generate rbac` prints, and gives its account's kubeconfig. */
export async function generatedAccount(
  cluster,
  args,
  { name = `trimtab-${randomUUID().slice(0, 8)}`, namespace = "default", generate = trimtab } = {},
) {
  const admin = await kubeconfigOf(cluster);
  const { stdout, stderr, code } = await generate([
    "generate",
    "rbac",
    ...args,
    `--name=${name}`,
    `--namespace=${namespace}`,
  ]).ended;
  if (code !== 0) throw new Error(stderr);
  await kubectlFor(admin, `${admin}-home`)("apply -f -", stdout);
  return signedInAs(cluster, { namespace, name });
}

/** Starts the CLI with only the rights that the chart grants. */
export async function runUnderChart(cluster, ...flags) {
  const kubeconfig = await chartAccount(cluster, flags);
  const running = trimtab([
    "run",
    `--kubeconfig=${kubeconfig}`,
    "--leader-elect=false",
    "--status-address=127.0.0.1:0",
    ...flags,
  ]);
  await running.says(/caches are synced/);
  return running;
}
