import { readFile } from "node:fs/promises";
import { createSecureContext } from "node:tls";
import { InputError, messageOf, TrimtabError } from "../../api/errors.ts";
import type { Clock } from "../../time/clock.ts";
import { Scope } from "../../time/scope.ts";
import type { Environment, ExecPlugin, Login, Secret, User } from "./cluster-access.ts";
import { type Issued, runExecPlugin } from "./exec-plugin.ts";

export interface Credential {
  authorization?: string | undefined;
  cert?: string | undefined;
  key?: string | undefined;
}

const FILE_LIFETIME = 50_000;
const PLUGIN_TIMEOUT = 120_000;

/** The client's present credential. Files are read again as they age, and a plugin runs again when its credential expires. */
export class Credentials {
  readonly #user: User;
  readonly #clock: Clock;
  readonly #env: Environment;
  #held: { credential: Credential; isFresh(): boolean } | undefined;
  #loading: Promise<Credential> | undefined;
  #pluginRun: Scope | undefined;
  #lastToken: string | undefined;

  constructor(user: User, clock: Clock, env: Environment) {
    this.#user = user;
    this.#clock = clock;
    this.#env = env;
    this.#lastToken = user.fallbackToken;
  }

  async current(): Promise<Credential> {
    return this.#held?.isFresh() ? this.#held.credential : this.#reload();
  }

  /** Gives a different credential to try after a 401, if there is one. */
  async replace(refused: Credential): Promise<Credential | undefined> {
    const next = await (this.#held?.credential === refused ? this.#reload() : this.current());
    return next.authorization === refused.authorization && next.cert === refused.cert ? undefined : next;
  }

  close(): void {
    this.#pluginRun?.abort(new TrimtabError("the client was closed"));
  }

  #reload(): Promise<Credential> {
    const { exec, token, basic, certificate } = this.#user;
    // As in kubectl, a credential given outright wins over a plugin.
    const load = (): Promise<Credential> =>
      exec && !token && !basic && !certificate ? this.#fromPlugin(exec) : this.#fromFiles();
    this.#loading ??= load().finally(() => {
      this.#loading = undefined;
    });
    return this.#loading;
  }

  async #fromPlugin(plugin: ExecPlugin): Promise<Credential> {
    const late = (): Error => new TrimtabError(`the exec plugin ${plugin.command} gave no credentials in 2m`);
    const run = new Scope().expireAfter(this.#clock, PLUGIN_TIMEOUT, late);
    this.#pluginRun = run;
    const issued = await runExecPlugin(plugin, this.#env, run.toAbortSignal()).finally(() => run.dispose());
    const credential = credentialOf(issued);
    this.#held = { credential, isFresh: () => this.#clock.now() < issued.expires };
    return credential;
  }

  async #fromFiles(): Promise<Credential> {
    const { basic, certificate } = this.#user;
    let credential: Credential;
    try {
      const [token, cert, key] = await Promise.all([
        this.#token(),
        reveal(certificate?.cert),
        reveal(certificate?.key),
      ]);
      credential = credentialOf({ token, cert, key });
      this.#lastToken = token;
      if (basic) credential.authorization ??= basicAuthorization(basic);
    } catch (error) {
      // A file may be missing, empty or half-written for a moment while it is replaced.
      if (!this.#held) throw new InputError(`cannot load the credentials: ${messageOf(error)}`);
      credential = this.#held.credential;
    }
    const staleAt = this.#clock.elapsed() + FILE_LIFETIME;
    this.#held = { credential, isFresh: () => this.#clock.elapsed() < staleAt };
    return credential;
  }

  async #token(): Promise<string | undefined> {
    try {
      return (await reveal(this.#user.token))?.trim();
    } catch (error) {
      if (this.#lastToken === undefined) throw error;
      return this.#lastToken;
    }
  }
}

export function basicAuthorization({ username, password }: Login): string {
  return `Basic ${Buffer.from(`${username}:${password}`).toString("base64")}`;
}

async function reveal(secret: Secret | undefined): Promise<string | undefined> {
  if (!secret || "value" in secret) return secret?.value;
  const content = await readFile(secret.file, "utf8");
  if (content.trim() === "") throw new Error(`${secret.file} is empty`);
  return content;
}

function credentialOf({ token, cert, key }: Omit<Issued, "expires">): Credential {
  // Checked here because Node's own complaint about a header would quote the token.
  if (token && !/^[ -~]+$/.test(token)) throw new TrimtabError("the token holds a line break or other odd character");
  try {
    if (cert) createSecureContext({ cert, key });
  } catch (error) {
    throw new TrimtabError(`the client certificate and key are not a matching PEM pair (${messageOf(error)})`);
  }
  return { authorization: token && `Bearer ${token}`, cert, key };
}
