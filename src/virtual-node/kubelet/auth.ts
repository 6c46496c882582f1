import { createHash } from "node:crypto";
import type { IncomingMessage } from "node:http";
import type { TLSSocket } from "node:tls";
import { LRUCache } from "lru-cache";
import { type Client, TokenBucket } from "../../index.ts";
import { HttpError } from "./http-error.ts";
import { AccessReview, TokenReview, type User } from "./reviews.ts";

const ANONYMOUS: User = { username: "system:anonymous", groups: ["system:unauthenticated"] };
const TOKEN_TTL = 120_000;
const GRANT_TTL = 300_000;
const DENIAL_TTL = 30_000;
/**
 * Anyone who reaches the port can cause a TokenReview, and must not be able to flood the API server in the manager's
 * name.
 */
const REVIEWS_A_SECOND = 50;

const VERBS: Record<string, string> = { GET: "get", POST: "create", PUT: "update", PATCH: "patch", DELETE: "delete" };
const STREAMING = ["exec", "attach", "portForward"];
/**
 * The subresources of nodes that give access to a route, by the first part of its path. A right to any one of them is
 * enough.
 */
const SUBRESOURCES = new Map([
  ["stats", ["stats"]],
  ["metrics", ["metrics"]],
  ["logs", ["log"]],
  ["pods", ["pods", "proxy"]],
  ["runningpods", ["pods", "proxy"]],
  ["healthz", ["healthz", "proxy"]],
]);

interface CachedReview {
  answer: unknown;
  /** When the answer expires, on the clock's `elapsed`. */
  until: number;
}

/** Lets a request through only if the API server knows its caller and grants them the right. */
export class Authorizer {
  readonly #client: Client;
  readonly #allowsAnonymous: boolean;
  readonly #reviews: TokenBucket;
  /** Grants and denials are cached apart, so that a flood of denials does not push the grants out. */
  readonly #grants = new LRUCache<string, CachedReview>({ max: 10_000 });
  readonly #denials = new LRUCache<string, CachedReview>({ max: 10_000 });
  /** Callers who come together share one review. */
  readonly #underWay = new Map<string, Promise<unknown>>();

  constructor(client: Client, allowsAnonymous: boolean) {
    this.#client = client.with({ flow: "kubelet-api", timeout: 10_000 });
    this.#allowsAnonymous = allowsAnonymous;
    this.#reviews = new TokenBucket(client.clock, REVIEWS_A_SECOND, 4 * REVIEWS_A_SECOND);
  }

  /** Gives the caller's name, or throws an HttpError if the caller is not let in. */
  async admit(request: IncomingMessage, route: string, nodeName: string): Promise<string> {
    const socket = request.socket as TLSSocket;
    const user = this.#userOfCertificate(socket) ?? (await this.#userOfToken(request.headers.authorization));
    if (!user) throw new HttpError(401, "Unauthorized", { cause: socket.authorizationError });
    // The streaming routes run code, so they need `create` even though a WebSocket asks for them with GET.
    const verb = STREAMING.includes(route) ? "create" : (VERBS[request.method ?? ""] ?? "");
    const subresources = SUBRESOURCES.get(route) ?? ["proxy"];
    for (const subresource of verb ? subresources : []) {
      const attributes = { version: "v1", resource: "nodes", name: nodeName, subresource, verb };
      if (await this.#isAllowed(user, attributes)) return user.username;
    }
    throw new HttpError(
      403,
      `Forbidden: ${user.username} may not ${verb || request.method} nodes/${subresources.at(-1)}`,
    );
  }

  #userOfCertificate(socket: TLSSocket): User | undefined {
    // A resumed session counts as authorised even if it never had a certificate.
    const { subject, valid_to: expiry } = (socket.authorized && socket.getPeerCertificate()) || {};
    if (typeof subject?.CN !== "string" || !(Date.parse(expiry ?? "") > Date.now())) return undefined;
    return { username: subject.CN, groups: [subject.O ?? [], "system:authenticated"].flat() };
  }

  async #userOfToken(authorization: string | undefined): Promise<User | undefined> {
    if (authorization === undefined) return this.#allowsAnonymous ? ANONYMOUS : undefined;
    const [, token] = /^bearer +(\S+)$/i.exec(authorization) ?? [];
    if (!token) return undefined;
    const key = createHash("sha256").update(token).digest("hex");
    return this.#cached(key, async () => {
      // A flood of made-up tokens must not lock out a caller whose token was good the last time.
      if (!this.#grants.has(key) && !this.#reviews.tryTake())
        throw new HttpError(429, "too many new tokens: try again");
      const { status } = await this.#client.create(TokenReview, { spec: { token } });
      return status?.authenticated ? [status.user, TOKEN_TTL] : [undefined, DENIAL_TTL];
    });
  }

  #isAllowed({ username, ...rest }: User, resourceAttributes: object): Promise<boolean> {
    const spec = { user: username, ...rest, resourceAttributes };
    return this.#cached(JSON.stringify(spec), async () => {
      const { status } = await this.#client.create(AccessReview, { spec });
      return status?.allowed === true ? [true, GRANT_TTL] : [false, DENIAL_TTL];
    });
  }

  async #cached<T>(key: string, review: () => Promise<[answer: T, ttl: number]>): Promise<T> {
    const now = this.#client.clock.elapsed();
    const known = this.#grants.get(key) ?? this.#denials.get(key);
    if (known && now < known.until) return known.answer as T;
    const ask = async (): Promise<T> => {
      const [answer, ttl] = await review().catch((cause) => {
        throw cause instanceof HttpError
          ? cause
          : new HttpError(500, "the API server did not review the caller", { cause });
      });
      this.#grants.delete(key);
      (answer ? this.#grants : this.#denials).set(key, { answer, until: now + ttl });
      return answer;
    };
    const asking = this.#underWay.get(key) ?? ask().finally(() => this.#underWay.delete(key));
    this.#underWay.set(key, asking);
    return asking as Promise<T>;
  }
}
