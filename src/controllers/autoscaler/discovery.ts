import { type Client, defineKind, groupOf, TrimtabError, type View } from "../../index.ts";
import type { Reference } from "./resource.ts";

/**
 * Answers are cached for this long. Kinds and API versions come and go, but a thousand autoscalers must not each ask.
 */
const REFRESH_PERIOD = 10_000;

/** Finds what the server calls a kind, and which version of the custom metrics API it has. */
export class Discovery {
  readonly #client: Client;
  readonly #answers = new Map<string, { at: number; answer: Promise<unknown> }>();

  constructor(client: Client) {
    this.#client = client;
  }

  /**
   * Finds a kind by its group and name. The version is the server's preferred one among those with a scale subresource,
   * if any has one.
   */
  async kindOf({ apiVersion = "", kind }: Reference): Promise<View> {
    const kinds = await this.#cached("kinds", async () => {
      const { resources } = await this.#client.discover();
      const bestFirst = [...resources.filter(({ subresources }) => subresources.includes("scale")), ...resources];
      return new Map(bestFirst.reverse().map((it) => [`${it.group}/${it.kind}`, defineKind(it)]));
    });
    const found = kinds.get(`${groupOf(apiVersion)}/${kind}`);
    if (!found) throw new TrimtabError(`the cluster has no kind ${kind} in apiVersion "${apiVersion}"`);
    return found;
  }

  customMetricsPath(): Promise<string> {
    return this.#cached("custom metrics", async () => {
      const path = "/apis/custom.metrics.k8s.io";
      const { versions = [] } = await this.#client.request<{ versions?: { version: string }[] }>(path);
      return `${path}/${versions.some(({ version }) => version === "v1beta2") ? "v1beta2" : "v1beta1"}`;
    });
  }

  #cached<T>(question: string, ask: () => Promise<T>): Promise<T> {
    const now = this.#client.clock.elapsed();
    let known = this.#answers.get(question);
    if (!known || now - known.at >= REFRESH_PERIOD) {
      known = { at: now, answer: ask() };
      this.#answers.set(question, known);
    }
    return known.answer as Promise<T>;
  }
}
