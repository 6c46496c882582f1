import { readFile } from "node:fs/promises";
import { InputError, messageOf } from "../../api/errors.ts";
import type { ClusterAccess, Endpoint, ExecPlugin, Secret, User } from "./cluster-access.ts";
import { type ClusterEntry, readKubeconfigFile, type UserEntry } from "./kubeconfig-file.ts";
import { proxyUrlOf, serverUrlOf } from "./kubeconfig-urls.ts";

/** Merges the files as kubectl does: the first to define a name, or the current context, wins. */
export async function loadKubeconfig(files: string[], contextName: string | undefined): Promise<ClusterAccess> {
  const configs = await Promise.all(files.map(readKubeconfigFile));
  const contexts = configs.flatMap((config) => config.contexts);
  const clusters = configs.flatMap((config) => config.clusters);
  const users = configs.flatMap((config) => config.users);
  try {
    const current = contextName ?? configs.find((config) => config["current-context"])?.["current-context"];
    if (current === undefined) throw new Error(`it has no current-context. Its contexts: ${namesOf(contexts)}`);
    const { context } = named(contexts, "context", current);
    const { cluster } = named(clusters, "cluster", context.cluster ?? "");
    const endpoint = await endpointOf(cluster);
    const user = context.user === undefined ? {} : userOf(named(users, "user", context.user).user, cluster, endpoint);
    return { endpoint, user, namespace: context.namespace ?? "default" };
  } catch (error) {
    throw new InputError(`cannot use the kubeconfig ${files.join(", ")}: ${messageOf(error)}`);
  }
}

function namesOf(entries: { name: string }[]): string {
  return entries.map(({ name }) => name).join(", ") || "none";
}

function named<Entry extends { name: string }>(entries: Entry[], what: string, name: string): Entry {
  const entry = entries.find((candidate) => candidate.name === name);
  if (!entry) throw new Error(`it has no ${what} named "${name}". Its ${what}s: ${namesOf(entries)}`);
  return entry;
}

function decode(base64: string): string {
  return Buffer.from(base64, "base64").toString();
}

async function endpointOf(cluster: ClusterEntry): Promise<Endpoint> {
  const { "certificate-authority": caFile, "certificate-authority-data": caData, "proxy-url": proxyUrl } = cluster;
  if (!cluster.server) throw new Error("its cluster has no server");
  const server = serverUrlOf(cluster.server, !!(caFile || caData || cluster["insecure-skip-tls-verify"]));
  const proxy = proxyUrl ? proxyUrlOf(proxyUrl) : undefined;
  // For plain HTTP, kubectl ignores the TLS settings, and so any fault in them.
  if (server.protocol === "http:") return { server, proxy };
  const ca = caData ? decode(caData) : caFile && (await readFile(caFile, "utf8"));
  if (ca !== undefined && !ca.includes("-----BEGIN CERTIFICATE-----")) {
    throw new Error(`${caData ? "certificate-authority-data" : caFile} holds no PEM certificate`);
  }
  if (ca && cluster["insecure-skip-tls-verify"]) {
    throw new Error("its cluster has both a certificate authority and insecure-skip-tls-verify: keep one");
  }
  return {
    server,
    ca,
    insecureSkipTlsVerify: cluster["insecure-skip-tls-verify"],
    tlsServerName: cluster["tls-server-name"],
    proxy,
  };
}

function userOf(user: UserEntry, cluster: ClusterEntry, endpoint: Endpoint): User {
  const impersonate = impersonationOf(user);
  // Plain HTTP carries none of the user's credentials, so a kind that we do not support does no harm there.
  if (endpoint.server.protocol === "http:") return { impersonate };
  if (user["auth-provider"]) {
    throw new Error(
      `its user has auth-provider "${user["auth-provider"].name}", which is not supported: use an exec plugin`,
    );
  }
  const pem = (data: string | undefined, file: string | undefined): Secret | undefined =>
    data ? { value: decode(data) } : file ? { file } : undefined;
  const cert = pem(user["client-certificate-data"], user["client-certificate"]);
  const key = pem(user["client-key-data"], user["client-key"]);
  if (cert && !key) throw new Error("its user has a client certificate but no client-key");
  return {
    token: user.tokenFile ? { file: user.tokenFile } : user.token ? { value: user.token } : undefined,
    fallbackToken: user.token,
    basic: user.username ? { username: user.username, password: user.password ?? "" } : undefined,
    certificate: cert && key && { cert, key },
    exec: user.exec && pluginOf(user.exec, cluster, endpoint),
    impersonate,
  };
}

function pluginOf(exec: NonNullable<UserEntry["exec"]>, cluster: ClusterEntry, endpoint: Endpoint): ExecPlugin {
  if (exec.interactiveMode === "Always") {
    throw new Error(`its exec plugin ${exec.command} has interactiveMode Always, and a controller has no one to ask`);
  }
  const clusterInfo = {
    server: cluster.server,
    "tls-server-name": endpoint.tlsServerName,
    "insecure-skip-tls-verify": endpoint.insecureSkipTlsVerify,
    "certificate-authority-data": endpoint.ca && Buffer.from(endpoint.ca).toString("base64"),
    "proxy-url": cluster["proxy-url"],
    config: cluster.extensions.find(({ name }) => name === "client.authentication.k8s.io/exec")?.extension,
  };
  return {
    ...exec,
    env: Object.fromEntries(exec.env.map(({ name, value }) => [name, value])),
    cluster: exec.provideClusterInfo ? clusterInfo : undefined,
  };
}

function impersonationOf(user: UserEntry): Record<string, string[]> {
  const headers: Record<string, string[]> = {};
  if (user.as) headers["impersonate-user"] = [user.as];
  if (user["as-uid"]) headers["impersonate-uid"] = [user["as-uid"]];
  if (user["as-groups"].length > 0) headers["impersonate-group"] = user["as-groups"];
  for (const [key, values] of Object.entries(user["as-user-extra"])) {
    headers[`impersonate-extra-${encodeURIComponent(key).toLowerCase()}`] = values;
  }
  return headers;
}
