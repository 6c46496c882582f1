import { X509Certificate } from "node:crypto";
import { readFile } from "node:fs/promises";
import { createSecureContext } from "node:tls";
import { ApiError, type Client, ConfigMap, InputError, type Logger, messageOf } from "../../index.ts";
import type { KubeletSettings } from "../settings.ts";
import { selfSigned } from "./self-signed.ts";

const CLUSTER_TRUST = { namespace: "kube-system", name: "extension-apiserver-authentication" };

export interface Certificates {
  cert: string;
  key: string;
  /** Never undefined, which to Node means every public CA. */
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
        const pem = await readFile(clientCAFile, "utf8");
        new X509Certificate(pem);
        return [pem];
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
    return pem ? [pem] : [];
  }
}
