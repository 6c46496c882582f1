import { createHash } from "node:crypto";
import type { IncomingMessage } from "node:http";
import type { TLSSocket } from "node:tls";
import { LRUCache } from "lru-cache";
import { type Client, TokenBucket } from "../../index.ts";
import { HttpError } from "./http-error.ts";
import { AccessReview, TokenReview, type User } from "./reviews.ts";

const ANONYMOUS: User = { username: "system:anonymous", groups: ["system:unauthenticated"] };
const TOKEN_LIFE = 120_000;
const ALLOW_LIFE = 300_000;
const DENIAL_LIFE = 30_000;
/** Anyone who reaches the port can ask for a review, and must not flood the API server in our name. */
const REVIEWS_A_SECOND = 50;

const VERBS: Record<string, string> = { GET: "get", POST: "create", PUT: "update", PATCH: "patch", DELETE: "delete" };
const STREAMING = ["exec", "attach", "portForward"];
/** By a path's first part. Any one of them will do. */
const SUBRESOURCES = new Map([
  ["stats", ["stats"]],
  ["metrics", ["metrics"]],
  ["logs", ["log"]],
  ["pods", ["pods", "proxy"]],
  ["runningpods", ["pods", "proxy"]],
  ["healthz", ["healthz", "proxy"]],
]);

/** Lets a request through only if the API server knows its caller and grants them the right. */
export class Gate {
  readonly #client: Client;
  readonly #allowsAnonymous: boolean;
  readonly #reviews: TokenBucket;
  readonly #answers = new LRUCache<string, { answer: unknown; until: number }>({ max: 10_000 });

  constructor(client: Client, allowsAnonymous: boolean) {
    this.#client = client.with({ flow: "kubelet-api", timeout: 10_000 });
    this.#allowsAnonymous = allowsAnonymous;
    this.#reviews = new TokenBucket(client.connection.clock, REVIEWS_A_SECOND, 4 * REVIEWS_A_SECOND);
  }

  async admit(request: IncomingMessage, route: string, nodeName: string): Promise<void> {
    const socket = request.socket as TLSSocket;
    const user = this.#holderOf(socket) ?? (await this.#bearerOf(request.headers.authorization));
    if (!user) throw new HttpError(401, "Unauthorized", { cause: socket.authorizationError });
    // These run code, though a WebSocket asks for them with GET.
    const verb = STREAMING.includes(route) ? "create" : (VERBS[request.method ?? ""] ?? "");
    const subresources = SUBRESOURCES.get(route) ?? ["proxy"];
    for (const subresource of verb ? subresources : []) {
      if (await this.#isAllowed(user, { version: "v1", resource: "nodes", name: nodeName, subresource, verb })) return;
    }
    throw new HttpError(
      403,
      `Forbidden: ${user.username} may not ${verb || request.method} nodes/${subresources.at(-1)}`,
    );
  }

  #holderOf(socket: TLSSocket): User | undefined {
    // A resumed session counts as authorised even if it never had a certificate.
    const { subject, valid_to: expiry } = (socket.authorized && socket.getPeerCertificate()) || {};
    if (typeof subject?.CN !== "string" || !(Date.parse(expiry ?? "") > Date.now())) return undefined;
    return { username: subject.CN, groups: [subject.O ?? [], "system:authenticated"].flat() };
  }

  async #bearerOf(authorization: string | undefined): Promise<User | undefined> {
    if (authorization === undefined) return this.#allowsAnonymous ? ANONYMOUS : undefined;
    const [, token] = /^bearer +(\S+)$/i.exec(authorization) ?? [];
    if (!token) return undefined;
    return this.#remembered(createHash("sha256").update(token).digest("hex"), async () => {
      if (!this.#reviews.tryTake()) throw new HttpError(429, "too many new tokens: try again");
      const { status } = await this.#client.create(TokenReview, { spec: { token } });
      return status?.authenticated ? [status.user, TOKEN_LIFE] : [undefined, DENIAL_LIFE];
    });
  }

  #isAllowed({ username, ...rest }: User, resourceAttributes: object): Promise<boolean> {
    const spec = { user: username, ...rest, resourceAttributes };
    return this.#remembered(JSON.stringify(spec), async () => {
      const { status } = await this.#client.create(AccessReview, { spec });
      return status?.allowed === true ? [true, ALLOW_LIFE] : [false, DENIAL_LIFE];
    });
  }

  async #remembered<T>(key: string, review: () => Promise<[answer: T, life: number]>): Promise<T> {
    const now = this.#client.connection.clock.elapsed();
    const known = this.#answers.get(key);
    if (known && now < known.until) return known.answer as T;
    const [answer, life] = await review().catch((cause) => {
      throw cause instanceof HttpError
        ? cause
        : new HttpError(500, "the API server did not review the caller", { cause });
    });
    this.#answers.set(key, { answer, until: now + life });
    return answer;
  }
}
