import { type Client, type Logger, messageOf } from "../../index.ts";

const READ_PERIOD = 60_000;
/** While API servers are upgraded one by one, any of them may answer, and a kubelet must be no newer than the oldest. */
const READINGS_KEPT_FOR = 300_000;

/** The reply to `/version`. */
interface ServerVersion {
  gitVersion?: string;
  major?: string;
  minor?: string;
  /** The release that the server behaves as, which can be older than its binary. */
  emulationMajor?: string;
  emulationMinor?: string;
}

/** The server's release, such as `1.31.4` for `v1.31.4-eks-2d5f260`. Undefined if the server names none. */
export function releaseOf(server: ServerVersion): string | undefined {
  const [, built, patch] = /^v?([1-9]\d*\.\d+)\.(\d+)/.exec(server.gitVersion ?? "") ?? [];
  // A vendor's minor can be "31+".
  const pair = (major = "", minor = ""): string | undefined => /^[1-9]\d*\.\d+/.exec(`${major}.${minor}`)?.[0];
  const served = pair(server.emulationMajor, server.emulationMinor) ?? built ?? pair(server.major, server.minor);
  return served && `${served}.${served === built ? patch : 0}`;
}

/** The version that virtual nodes report. It follows the API server's, and so keeps to the version skew policy. */
export class KubeletVersion {
  readonly #log: Logger;
  /** Times are on the clock's `elapsed`. */
  #readings: { release: string; at: number }[] = [];
  #askedAt = -Infinity;

  constructor(log: Logger) {
    this.#log = log;
  }

  /** Undefined until the server's version has been read. */
  get current(): string | undefined {
    const releases = this.#readings.map(({ release }) => release);
    const [oldest] = releases.sort((a, b) => a.localeCompare(b, "en", { numeric: true }));
    return oldest && `v${oldest}-trimtab`;
  }

  /** Asks the server, at most once a minute. Never rejects, since a node's status matters more than its version. */
  async refresh(client: Client): Promise<void> {
    const at = client.clock.elapsed();
    if (at - this.#askedAt < READ_PERIOD) return;
    this.#askedAt = at;
    try {
      const server = await client.with({ timeout: 5000 }).request<ServerVersion>("/version");
      const release = releaseOf(server);
      if (!release) throw new TypeError(`its gitVersion is ${server.gitVersion}`);
      this.#readings = [...this.#readings.filter((it) => at - it.at < READINGS_KEPT_FOR), { release, at }];
    } catch (error) {
      this.#log.warn(
        { error: messageOf(error) },
        "could not read the API server's version, which nodes report as theirs",
      );
    }
  }
}
