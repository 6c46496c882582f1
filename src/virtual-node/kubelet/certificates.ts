import { X509Certificate } from "node:crypto";
import { readFile } from "node:fs/promises";
import { createSecureContext } from "node:tls";
import { ApiError, type Client, ConfigMap, InputError, type Logger, messageOf, selfSigned } from "../../index.ts";
import type { KubeletSettings } from "../settings.ts";
import { CLUSTER_TRUST } from "./reviews.ts";

/** OpenSSL's trust settings, in DER: a list that holds the one purpose clientAuth. */
const TRUSTED_FOR_CLIENTS = Buffer.from("300c300a06082b06010505070302", "hex");
const CLIENT_AUTH = "1.3.6.1.5.5.7.3.2";
const ANY_PURPOSE = "2.5.29.37.0";

export interface Certificates {
  cert: string;
  key: string;
  /** The CAs of callers. It is never undefined, which Node would take to mean every public CA. */
  ca: string[];
  minVersion: "TLSv1.2";
}

/** Reads the server's certificate and the callers' CA, as often as asked, so that either can be rotated. */
export class CertificateSource {
  readonly #settings: KubeletSettings;
  readonly #hostIP: string;
  readonly #log: Logger;
  #selfSigned: Promise<{ cert: string; key: string }> | undefined;
  #hasWarned = false;

  constructor(settings: KubeletSettings, hostIP: string, log: Logger) {
    this.#settings = settings;
    this.#hostIP = hostIP;
    this.#log = log;
  }

  async read(client: Client): Promise<Certificates> {
    const [pair, ca] = await Promise.all([this.#pair(), this.#callersCa(client)]);
    return { ...pair, ca, minVersion: "TLSv1.2" };
  }

  async #pair(): Promise<{ cert: string; key: string }> {
    const { certFile, keyFile } = this.#settings;
    if (!certFile || !keyFile) {
      this.#selfSigned ??= selfSigned("trimtab-virtual-node", this.#hostIP);
      return this.#selfSigned;
    }
    try {
      const pair = { cert: await readFile(certFile, "utf8"), key: await readFile(keyFile, "utf8") };
      createSecureContext({ cert: pair.cert || " ", key: pair.key || " " });
      return pair;
    } catch (error) {
      throw new InputError(`${certFile} and ${keyFile} must be a PEM certificate and its key: ${messageOf(error)}`);
    }
  }

  async #callersCa(client: Client): Promise<string[]> {
    const { clientCAFile } = this.#settings;
    if (clientCAFile) {
      try {
        return anchorsIn(await readFile(clientCAFile, "utf8"));
      } catch (error) {
        throw new InputError(`${clientCAFile} must hold PEM certificates: ${messageOf(error)}`);
      }
    }
    const published = await client.find(ConfigMap, CLUSTER_TRUST).catch((error) => {
      if (!(error instanceof ApiError) || error.code !== 403) throw error;
    });
    const pem = published?.data?.["client-ca-file"];
    if (!pem && !this.#hasWarned) {
      this.#hasWarned = true;
      this.#log.warn(
        {},
        `kubectl logs and exec will be refused: no client CA could be read from ConfigMap ${CLUSTER_TRUST.namespace}/${CLUSTER_TRUST.name}. Give --kubelet-client-ca-file`,
      );
    }
    return pem ? anchorsIn(pem) : [];
  }
}

/**
 * Marks each CA as trusted. Kubernetes trusts any CA that it is given, but OpenSSL trusts an intermediate CA only if it
 * is marked. The mark stands in for `allowPartialTrustChain`, which Node's TLS server does not pass on.
 */
function anchorsIn(pem: string): string[] {
  const blocks = pem.match(/-----BEGIN CERTIFICATE-----[^-]*-----END CERTIFICATE-----/g) ?? [pem];
  const authorities = blocks.map((block) => new X509Certificate(block));
  return authorities.filter(mayVouchForClients).map(({ raw }) => {
    const body = Buffer.concat([raw, TRUSTED_FOR_CLIENTS]).toString("base64");
    return `-----BEGIN TRUSTED CERTIFICATE-----\n${body.replace(/.{1,64}/g, "$&\n")}-----END TRUSTED CERTIFICATE-----\n`;
  });
}

/** OpenSSL does not check the purposes of a marked CA, nor the dates of a marked intermediate. Kubernetes checks both. */
function mayVouchForClients({ validFrom, validTo, keyUsage: purposes = [ANY_PURPOSE] }: X509Certificate): boolean {
  const now = Date.now();
  const isInDate = Date.parse(validFrom) <= now && now <= Date.parse(validTo);
  return isInDate && (purposes.includes(CLIENT_AUTH) || purposes.includes(ANY_PURPOSE));
}
