/** HTTP to a StatefulSet's own pods or Service. No address comes from the rollout, and no redirect is followed. */
import { request as httpRequest } from "node:http";
import { request as httpsRequest } from "node:https";
import { isIP } from "node:net";
import { matchesSelector, messageOf, parseSelector, Secret, Service, TrimtabError } from "../../../index.ts";
import type { DrainSpec } from "../resource.ts";
import type { RolledPod } from "../views.ts";
import { type BodyReader, exchange } from "./exchange.ts";
import type { Drain, HookCall } from "./hook.ts";

/** This is enough for a bundle of all public CAs. Every certificate is parsed again for each connection. */
const MOST_CERTIFICATES = 200;

type Options = Pick<NonNullable<DrainSpec["http"]>, "scheme" | "serverName" | "secret" | "requestTimeout" | "port">;

export interface Address {
  host: string;
  port: number;
}

interface Content {
  body?: object | undefined;
  read?: BodyReader | undefined;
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
  readonly #drain: HookCall;
  readonly #service: string | undefined;
  #secrets: Promise<Record<string, string>> | undefined;

  constructor(options: Options & { service?: string | undefined }, drain: HookCall) {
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

  /** The Service must select the set's pods, and is reached only at its cluster IP. */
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

  /** Gives the reply's status. */
  async send({ host, port }: Address, method: string, path: string, { body, read }: Content = {}): Promise<number> {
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
    try {
      await clock.yieldIfBusy?.();
      const request = scheme === "HTTPS" ? httpsRequest({ ...options, ...tls }) : httpRequest(options);
      return await exchange(request, { payload, timeout: requestTimeout, clock, read });
    } catch (error) {
      throw new TrimtabError(`${method} ${path} failed: ${messageOf(error)}`);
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
    const certificates = `${secrets["ca.crt"]}${secrets["tls.crt"]}`.split("-----BEGIN").length - 1;
    if (certificates > MOST_CERTIFICATES) {
      throw new TrimtabError(`Secret ${name} has ${certificates} certificates, and the limit is ${MOST_CERTIFICATES}`);
    }
    return secrets;
  }
}

function authorizationFrom({ username, password, token, apiKey }: Record<string, string>): string | undefined {
  if (username && password) return `Basic ${Buffer.from(`${username}:${password}`).toString("base64")}`;
  return apiKey ? `ApiKey ${apiKey}` : token && `Bearer ${token}`;
}
