import type { ClientRequestArgs } from "node:http";
import { Agent } from "node:https";
import { isIPv6, type Socket } from "node:net";
import type { Environment } from "../client/auth/cluster-access.ts";
import { dial } from "../client/http/dial.ts";
import { proxyFromEnvironment } from "../client/http/proxy-environment.ts";
import type { Clock } from "../time/clock.ts";
import { Scope } from "../time/scope.ts";

export interface AgentOptions {
  /** PEM. Without it the system's authorities are trusted. */
  ca: string | undefined;
  env: Environment;
  clock: Clock;
}

/** Opens the SDK's connections as those to a cluster are opened: through `HTTPS_PROXY`, unless `NO_PROXY` has the host. */
export class AwsAgent extends Agent {
  readonly #options: AgentOptions;
  readonly #life = new Scope();

  constructor(options: AgentOptions) {
    super({ keepAlive: true });
    this.#options = options;
  }

  override createConnection(to: ClientRequestArgs, done?: (error: Error | null, socket: Socket) => void): undefined {
    this.#open(to).then((socket) => done?.(null, socket), done as (error: Error) => void);
  }

  override destroy(): void {
    this.#life.abort();
    super.destroy();
  }

  async #open({ host, port }: ClientRequestArgs): Promise<Socket> {
    const { ca, env, clock } = this.#options;
    const server = new URL(`https://${isIPv6(host ?? "") ? `[${host}]` : host}:${port}`);
    const endpoint = { server, ca, proxy: proxyFromEnvironment(server, env) };
    return dial({ endpoint, credential: {}, protocols: ["http/1.1"], peer: "AWS", clock, signal: this.#life });
  }
}
