import { ConfigMap, DNS_SUBDOMAIN, type KubeObject, type Manager, type Pod, Secret, type View } from "../../index.ts";
import type { ConfigChange } from "../provider.ts";
import { checkSourceCount } from "./limits.ts";
import type { TrackedPod } from "./tracked-pod.ts";

type Named = Pick<ConfigChange, "kind" | "name">;

interface Watch extends Named {
  view: View;
  users: Set<TrackedPod>;
  /** Undefined until the object is first seen. */
  latest: ConfigChange | undefined;
}

/** Watches, each by name, the ConfigMaps and Secrets that running pods name. */
export class ConfigWatches {
  readonly #manager: Manager;
  readonly #onChange: (tracked: TrackedPod) => void;
  readonly #watches = new Map<string, Watch>();
  /** The keys of each pod's watches, each with the last change that the provider has accepted for that pod. */
  readonly #told = new Map<TrackedPod, Map<string, ConfigChange | undefined>>();

  constructor(manager: Manager, onChange: (tracked: TrackedPod) => void) {
    this.#manager = manager;
    this.#onChange = onChange;
  }

  /** Throws an InvalidInputError if the pod would need too many watches. */
  check({ pod }: TrackedPod): void {
    checkSourceCount(configsNamedBy(pod as Pod).length);
  }

  hold(tracked: TrackedPod): void {
    const { namespace } = tracked.pod.metadata;
    const told = new Map<string, undefined>();
    this.#told.set(tracked, told);
    for (const named of configsNamedBy(tracked.pod as Pod)) {
      const key = `${named.kind} ${namespace}/${named.name}`;
      const watch = this.#watches.get(key) ?? this.#open(named, namespace);
      this.#watches.set(key, watch);
      watch.users.add(tracked);
      told.set(key, undefined);
      if (watch.latest) this.#onChange(tracked);
    }
  }

  release(tracked: TrackedPod): void {
    for (const key of this.#told.get(tracked)?.keys() ?? []) {
      const watch = this.#watches.get(key) as Watch;
      if (watch.users.delete(tracked) && watch.users.size > 0) continue;
      this.#watches.delete(key);
      this.#manager.unwatch(watch.view);
    }
    this.#told.delete(tracked);
  }

  /**
   * Yields the changes that the provider has yet to accept. A change counts as accepted only when the loop comes back
   * for the next, so a change whose handling throws is yielded again later.
   */
  *changesFor(tracked: TrackedPod): Generator<ConfigChange> {
    const told = this.#told.get(tracked) ?? new Map();
    for (const [key, taken] of told) {
      const latest = this.#watches.get(key)?.latest;
      if (!latest || latest === taken) continue;
      yield latest;
      told.set(key, latest);
    }
  }

  #open({ kind, name }: Named, namespace: string | undefined): Watch {
    const whole: View<unknown, KubeObject> = kind === "Secret" ? Secret : ConfigMap;
    const view = whole.where({ namespace, fields: `metadata.name=${name}` });
    const watch: Watch = { kind, name, view, users: new Set(), latest: undefined };
    const watched = this.#manager.watch(view);
    watched.onChange(({ type, object, isReplay }) => {
      if (isReplay && type === "updated") return;
      watch.latest = { kind, name, object: watched.get(object) as ConfigChange["object"] };
      for (const user of watch.users) this.#onChange(user);
    });
    return watch;
  }
}

/** The ConfigMaps and Secrets that a pod names, without repeats. */
function configsNamedBy({ spec }: Pod): Named[] {
  const containers = [...(spec?.initContainers ?? []), ...(spec?.containers ?? [])];
  const volumes = spec?.volumes ?? [];
  const sources = [
    ...containers.flatMap(({ envFrom = [] }) => envFrom.map((it) => [it.configMapRef?.name, it.secretRef?.name])),
    ...containers.flatMap(({ env = [] }) =>
      env.map(({ valueFrom }) => [valueFrom?.configMapKeyRef?.name, valueFrom?.secretKeyRef?.name]),
    ),
    ...volumes.map((it) => [it.configMap?.name, it.secret?.secretName]),
    ...volumes.flatMap((it) => it.projected?.sources ?? []).map((it) => [it.configMap?.name, it.secret?.name]),
  ];
  const named = sources.flatMap(([configMap, secret]): Named[] => [
    { kind: "ConfigMap", name: configMap ?? "" },
    { kind: "Secret", name: secret ?? "" },
  ]);
  // The API server does not check the names in volumes. No object can have an invalid name, so it needs no watch.
  const valid = named.filter(({ name }) => DNS_SUBDOMAIN.test(name));
  return [...new Map(valid.map((it) => [`${it.kind} ${it.name}`, it])).values()];
}
