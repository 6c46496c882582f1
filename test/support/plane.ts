import { defineKind, Secret, ServiceAccount } from "trimtab";

const rbac = (kind) =>
  defineKind({ apiVersion: "rbac.authorization.k8s.io/v1", kind, plural: `${kind.toLowerCase()}s`, namespaced: false });

/** A service account with exactly these rules. Gives a function that issues its tokens. */
export async function accountWith({ client }, name, rules) {
  const account = await client.create(ServiceAccount, { metadata: { name } });
  await client.create(rbac("ClusterRole"), { metadata: { name }, rules });
  const subjects = [{ kind: "ServiceAccount", name, namespace: "default" }];
  await client.create(rbac("ClusterRoleBinding"), {
    metadata: { name },
    roleRef: { kind: "ClusterRole", name },
    subjects,
  });
  return () => tokenFor({ client }, account.metadata);
}

/** A token that can be revoked alone. */
export async function tokenFor({ client }, account) {
  const secret = await client.create(Secret, { metadata: { generateName: "token-", namespace: account.namespace } });
  const body = { spec: { boundObjectRef: { apiVersion: "v1", kind: "Secret", name: secret.metadata.name } } };
  const { status } = await client.subresource(ServiceAccount, account, "token", { method: "POST", body });
  return { token: status.token, revoke: () => client.delete(Secret, secret) };
}
