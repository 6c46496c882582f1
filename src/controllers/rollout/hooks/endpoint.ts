/** HTTP to a StatefulSet's own pods or Service. No address comes from the rollout, and no redirect is followed. */
import { once } from "node:events";
import { request as httpRequest, type IncomingMessage } from "node:http";
import { request as httpsRequest } from "node:https";
import { isIP } from "node:net";
import {
  formatDuration,
  matchesSelector,
  messageOf,
  parseSelector,
  Secret,
  Service,
  TrimtabError,
} from "../../../index.ts";
import type { DrainSpec } from "../resource.ts";
import type { RolledPod } from "../views.ts";
import type { Drain } from "./hook.ts";

const LARGEST_REPLY = 32 * 2 ** 20;

type Options = Pick<NonNullable<DrainSpec["http"]>, "scheme" | "serverName" | "secret" | "requestTimeout" | "port">;

export interface Address {
  host: string;
  port: number;
}

export interface Reply {
  status: number;
  text: string;
}

/**
 * Whether there is nothing to drain: the pod was stuck from the start, the hook has noted nothing, and the container
 * that declares the port is not running. A refused connection would not show that: the port may be mistyped.
 */
export function isServerDown({ pod, isStuck, memo }: Drain, port: number | string): boolean {
  const server = pod?.spec?.containers.find(({ ports }) =>
    ports?.some((it) => it.name === port || it.containerPort === Number(port)),
  );
  const isRunning = pod?.status?.containerStatuses?.some(({ name, state }) => name === server?.name && state?.running);
  return isStuck && Object.keys(memo).length === 0 && !!server && !isRunning;
}

export class Endpoint {
  readonly #options: Options;
  readonly #drain: Drain;
  readonly #service: string | undefined;
  #secrets: Promise<Record<string, string>> | undefined;

  constructor(options: Options & { service?: string | undefined }, drain: Drain) {
    this.#options = options;
    this.#drain = drain;
    this.#service = options.service;
  }

  addressOf({ metadata, spec, status }: RolledPod): Address {
    const { port: given } = this.#options;
    const ports = spec?.containers.flatMap(({ ports = [] }) => ports) ?? [];
    const port = Number(given) || ports.find(({ name }) => name === given)?.containerPort;
    if (!port) throw new TrimtabError(`pod ${metadata.name} has no port named ${given}`);
    if (!status?.podIP || !isIP(status.podIP)) throw new TrimtabError(`pod ${metadata.name} has no address`);
    return { host: status.podIP, port };
  }

  /** Only a Service that selects the set's pods, and only by the address that the cluster gave it. */
  async addressOfService(name: string): Promise<Address> {
    const { client, namespace, statefulSet } = this.#drain;
    const { port: given } = this.#options;
    const { selector, clusterIP = "", ports = [] } = (await client.get(Service, { name, namespace })).spec ?? {};
    const requirements = parseSelector({ matchLabels: selector });
    if (requirements.length === 0 || !matchesSelector(requirements, statefulSet.spec?.template.metadata?.labels)) {
      throw new TrimtabError(`Service ${name} does not select the pods of StatefulSet ${statefulSet.metadata.name}`);
    }
    const port = ports.find((it) => it.port === Number(given) || it.name === given)?.port;
    if (!isIP(clusterIP) || !port) throw new TrimtabError(`Service ${name} needs a cluster IP, and port ${given}`);
    return { host: clusterIP, port };
  }

  async send({ host, port }: Address, method: string, path: string, body?: object): Promise<Reply> {
    const { scheme, serverName, requestTimeout } = this.#options;
    const { clock, signal, namespace, statefulSet } = this.#drain;
    this.#secrets ??= this.#readSecret();
    const secrets = await this.#secrets;
    const authorization = authorizationFrom(secrets);
    const payload = JSON.stringify(body);
    const headers = {
      ...(authorization && { authorization }),
      ...(payload && { "content-type": "application/json", "content-length": Buffer.byteLength(payload) }),
    };
    const tls = {
      servername: serverName ?? `${this.#service ?? statefulSet.spec?.serviceName}.${namespace}.svc`,
      // The CA may be an intermediate. By default, OpenSSL trusts only a certificate that signed itself.
      ...(secrets["ca.crt"] && { ca: secrets["ca.crt"], allowPartialTrustChain: true }),
      ...(secrets["tls.key"] && { cert: secrets["tls.crt"], key: secrets["tls.key"] }),
    };
    const options = { host, port, method, path, headers, signal, agent: false };
    let expiry: ReturnType<typeof clock.after> | undefined;
    let isLate = false;
    try {
      const request = (scheme === "HTTPS" ? httpsRequest({ ...options, ...tls }) : httpRequest(options)).on(
        "error",
        () => {},
      );
      expiry = clock.after(requestTimeout, () => {
        isLate = true;
        request.destroy();
      });
      const [response] = (await once(request.end(payload), "response")) as [IncomingMessage];
      return { status: response.statusCode ?? 0, text: await textOf(response) };
    } catch (error) {
      const why = isLate ? `no answer in ${formatDuration(requestTimeout)}` : messageOf(error);
      throw new TrimtabError(`${method} ${path} failed: ${why}`);
    } finally {
      expiry?.cancel();
    }
  }

  async #readSecret(): Promise<Record<string, string>> {
    const { client, namespace } = this.#drain;
    const { secret: name } = this.#options;
    const { data = {} } = name ? await client.get(Secret, { name, namespace }) : {};
    // A value made with echo ends in a newline.
    const decode = (value: string): string =>
      Buffer.from(value, "base64")
        .toString()
        .replace(/\r?\n$/, "");
    const secrets = Object.fromEntries(Object.entries(data).map(([key, value]) => [key, decode(value)]));
    if (name && !authorizationFrom(secrets) && !secrets["ca.crt"] && !secrets["tls.key"]) {
      throw new TrimtabError(`Secret ${name} has none of username and password, token, apiKey, ca.crt and tls.key`);
    }
    return secrets;
  }
}

function authorizationFrom({ username, password, token, apiKey }: Record<string, string>): string | undefined {
  if (username && password) return `Basic ${Buffer.from(`${username}:${password}`).toString("base64")}`;
  return apiKey ? `ApiKey ${apiKey}` : token && `Bearer ${token}`;
}

async function textOf(response: IncomingMessage): Promise<string> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of response) {
    size += chunk.length;
    if (size > LARGEST_REPLY) throw new TrimtabError(`the reply is over ${LARGEST_REPLY / 2 ** 20} MiB`);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks).toString();
}
