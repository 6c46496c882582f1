import {
  DescribeClusterCommand,
  DescribeClusterVersionsCommand,
  DescribeUpdateCommand,
  EKSClient,
  type EKSClientConfig,
  type Update,
  UpdateClusterConfigCommand,
} from "@aws-sdk/client-eks";
import { ConnectionError, InputError, messageOf, TrimtabError } from "../api/errors.ts";
import { valueAt } from "../api/objects.ts";
import { exponential } from "../queue/limiters.ts";
import type { Clock } from "../time/clock.ts";
import { sleep } from "../time/wait.ts";
import { type Tiers, tiersOf } from "./limits.ts";
import { NAMES, nested, PARAMETERS, type Values } from "./parameters.ts";

const MOST_TRIES = 6;
const backoff = exponential("250ms", "30s");

const HINTS: [RegExp, string][] = [
  [/^Region is missing/, ". Set metadata.region, or give --region"],
  [
    /^Could not load credentials/,
    ". Check the name in --profile or AWS_PROFILE, and that `aws sts get-caller-identity` works with it",
  ],
  [
    /self-signed certificate|unable to (get local issuer|verify the first) certificate/,
    ". If a proxy of yours signs it, name a file with that authority in AWS_CA_BUNDLE",
  ],
];

export interface Cluster {
  version: string | undefined;
  values: Values;
}

/** What the SDK adds to its errors. */
interface SdkError {
  name?: string;
  code?: string;
  $metadata?: { httpStatusCode?: number; clockSkewCorrected?: boolean; credentialsInvalidated?: boolean };
}

/** AWS said no, or could not be reached. */
export class EksError extends TrimtabError {
  /** The HTTP status. Undefined if no answer came. */
  readonly status: number | undefined;
  /** The same request may well work later. */
  readonly isTransient: boolean;
  /** The SDK has learnt AWS's time from the reply, or dropped expired credentials, so it will sign differently now. */
  readonly needsNewSignature: boolean;

  constructor(attempt: string, cause: unknown) {
    const { name, code, $metadata = {} } = ((cause instanceof ConnectionError && cause.cause) || cause) as SdkError;
    const status = $metadata.httpStatusCode;
    const hint = HINTS.find(([pattern]) => pattern.test(messageOf(cause)))?.[1] ?? "";
    super(`cannot ${attempt}: ${messageOf(cause)}${status ? ` (${name}, HTTP ${status})` : hint}`, { cause });
    this.status = status;
    this.isTransient = status
      ? status === 429 || status >= 500
      : name === "TimeoutError" || /^(ECONN|EPIPE|ETIMEDOUT|EAI_AGAIN)/.test(code ?? "");
    this.needsNewSignature = Boolean($metadata.clockSkewCorrected || $metadata.credentialsInvalidated);
  }
}

/** One cluster's part of the EKS API. */
export class Eks {
  readonly name: string;
  readonly #client: EKSClient;
  readonly #clock: Clock;

  constructor(name: string, access: EKSClientConfig, clock: Clock) {
    // The build pins the SDK, so what its later releases will need is no concern of our users.
    process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = "true";
    this.name = name;
    // The SDK's own retries would wait by the system's clock, so `#call` makes them.
    this.#client = new EKSClient({ ...access, maxAttempts: 1 });
    this.#clock = clock;
  }

  async cluster(): Promise<Cluster> {
    const { name } = this;
    const { cluster } = await this.#call(`describe cluster ${name}`, () =>
      this.#client.send(new DescribeClusterCommand({ name })),
    );
    if (!cluster) throw new TrimtabError(`cannot describe cluster ${name}: the reply has no cluster`);
    const found = NAMES.map((it) => [it, valueAt(cluster, PARAMETERS[it].wire)]).filter(
      ([, value]) => String(value ?? "") !== "",
    );
    return { version: cluster.version, values: Object.fromEntries(found) };
  }

  /** The limits for a Kubernetes version, or else for EKS's default version. */
  async tiers(version: string | undefined): Promise<Tiers> {
    const filter = version ? { clusterVersions: [version] } : { defaultOnly: true };
    let nextToken: string | undefined;
    do {
      const command = new DescribeClusterVersionsCommand({ ...filter, nextToken });
      const page = await this.#call("read the limits of EKS", () => this.#client.send(command));
      const entry = page.clusterVersions?.find((it) => (version ? it.clusterVersion === version : it.defaultVersion));
      if (entry) return tiersOf(entry);
      nextToken = page.nextToken;
    } while (nextToken);
    throw new TrimtabError(`EKS lists no ${version ? `version ${version}` : "default version"} in this region`);
  }

  /** Starts an update, and gives its id. Every try has the same token, so a lost reply cannot start a second update. */
  async begin(values: Values, clientRequestToken: string): Promise<string> {
    const input = { name: this.name, clientRequestToken, ...nested(values, ({ wire }) => wire) };
    const { update } = await this.#call(`update cluster ${this.name}`, () =>
      this.#client.send(new UpdateClusterConfigCommand(input)),
    );
    if (!update?.id)
      throw new TrimtabError(`the update of cluster ${this.name} may have begun, but the reply has no id`);
    return update.id;
  }

  async update(updateId: string): Promise<Update> {
    const command = new DescribeUpdateCommand({ name: this.name, updateId });
    return (await this.#call(`describe update ${updateId}`, () => this.#client.send(command))).update ?? {};
  }

  close(): void {
    this.#client.destroy();
  }

  async #call<T>(attempt: string, send: () => Promise<T>): Promise<T> {
    let wasSignedAgain = false;
    for (let tries = 1; ; tries++) {
      try {
        return await send();
      } catch (cause) {
        if (cause instanceof InputError) throw cause;
        const error = new EksError(attempt, cause);
        if (error.isTransient && tries < MOST_TRIES) await sleep(this.#clock, backoff(tries, attempt));
        // The request is signed again only once: while our clock is wrong, the SDK marks every refusal in this way.
        else if (error.needsNewSignature && !wasSignedAgain) wasSignedAgain = true;
        else throw error;
      }
    }
  }
}
