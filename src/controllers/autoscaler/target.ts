import { type Client, type Context, groupOf, retryOnConflict, TrimtabError, type View } from "../../index.ts";
import type { Discovery } from "./discovery.ts";
import { LARGEST_SCALE } from "./limits.ts";
import type { Reference, Scaler } from "./resource.ts";

interface Scale {
  metadata: { uid: string };
  spec?: { replicas?: number };
  status?: { replicas?: number; selector?: string };
}

const BOUNDED = { maxReplyBytes: LARGEST_SCALE };

/** The target was replaced, or scaled to 0, before a rescale got through. */
export class TargetChangedError extends TrimtabError {}

/** A key that is the same for any two autoscalers that name one workload. */
export function targetKeyOf({ metadata, spec }: Scaler): string {
  const { apiVersion = "", kind, name } = spec?.scaleTargetRef ?? {};
  return `${metadata.namespace}/${groupOf(apiVersion)}/${kind}/${name}`;
}

/** A workload, as its scale subresource showed it. */
export class Target {
  readonly #kind: View;
  readonly #place: { name: string; namespace: string };
  readonly #scale: Scale;

  private constructor(kind: View, place: { name: string; namespace: string }, scale: Scale) {
    this.#kind = kind;
    this.#place = place;
    this.#scale = scale;
  }

  static async read(reference: Reference, namespace: string, client: Client, discovery: Discovery): Promise<Target> {
    const kind = await discovery.kindOf(reference);
    // Whoever may write an autoscaler must be able to scale workloads only in its namespace.
    if (!kind.resource.namespaced) throw new TrimtabError(`a ${reference.kind} is in no namespace`);
    const place = { name: reference.name, namespace };
    return new Target(kind, place, await client.subresource<Scale>(kind, place, "scale", BOUNDED));
  }

  get uid(): string {
    return this.#scale.metadata.uid;
  }

  get current(): number {
    return this.#scale.spec?.replicas ?? 0;
  }

  get existing(): number {
    return this.#scale.status?.replicas ?? 0;
  }

  get selector(): string {
    return this.#scale.status?.selector ?? "";
  }

  /**
   * Sets the replicas. Any write to the workload's status causes a conflict, after which the scale is read again. This
   * never undoes someone's scale to 0, which turns autoscaling off.
   */
  async resize(replicas: number, client: Client, sleep: Context["sleep"]): Promise<void> {
    let known: Scale | undefined = this.#scale;
    await retryOnConflict(async () => {
      const scale = known ?? (await client.subresource<Scale>(this.#kind, this.#place, "scale", BOUNDED));
      known = undefined;
      if (scale.metadata.uid !== this.uid || (this.current > 0 && !scale.spec?.replicas)) {
        throw new TargetChangedError("someone has just replaced it, or scaled it to 0");
      }
      const body = { ...scale, spec: { replicas } };
      await client.subresource(this.#kind, this.#place, "scale", { method: "PUT", body });
    }, sleep);
  }
}
