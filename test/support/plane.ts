import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { defineKind, Secret, ServiceAccount } from "trimtab";
import { parseAllDocuments } from "yaml";
import { ROOT, trimtab } from "./cli.ts";
import { folderWith } from "./helpers.ts";

const rbac = (kind) =>
  defineKind({ apiVersion: "rbac.authorization.k8s.io/v1", kind, plural: `${kind.toLowerCase()}s`, namespaced: false });

/** The rules of the roles that a page of the docs gives. */
export function documentedRules(page) {
  const [, manifests] = /```yaml\n(apiVersion: rbac.*?)```/s.exec(readFileSync(`${ROOT}/docs/${page}.md`, "utf8"));
  return parseAllDocuments(manifests).flatMap((document) => document.toJS().rules);
}

/** Starts the CLI with only the rights that a page of the docs grants. */
export async function runAsDocumented(cluster, page, ...flags) {
  const { token } = await (await accountWith(cluster, `${page}-${randomUUID()}`, documentedRules(page)))();
  const config = {
    ...JSON.parse(readFileSync(await cluster.kubeconfig(), "utf8")),
    users: [{ name: "test", user: { token } }],
  };
  const kubeconfig = folderWith({ config })("config");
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

/** A service account with exactly these rules. Each token can be revoked alone. */
export async function accountWith({ client }, name, rules) {
  const account = await client.create(ServiceAccount, { metadata: { name } });
  await client.create(rbac("ClusterRole"), { metadata: { name }, rules });
  const subjects = [{ kind: "ServiceAccount", name, namespace: "default" }];
  await client.create(rbac("ClusterRoleBinding"), {
    metadata: { name },
    roleRef: { kind: "ClusterRole", name },
    subjects,
  });
  return async function issueToken() {
    const secret = await client.create(Secret, { metadata: { generateName: "token-" } });
    const body = { spec: { boundObjectRef: { apiVersion: "v1", kind: "Secret", name: secret.metadata.name } } };
    const { status } = await client.subresource(ServiceAccount, account, "token", { method: "POST", body });
    return { token: status.token, revoke: () => client.delete(Secret, secret) };
  };
}
