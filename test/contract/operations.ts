/** Random requests, valid and not. `$uid`, `$version` and `$stale` stand for what each server last said of the object. */
import { seededRandom } from "../../src/time/random.ts";
import { podSpec, workloadSpec } from "../support/objects.ts";

export const COLLECTIONS = {
  ConfigMap: ["v1", "configmaps"],
  Secret: ["v1", "secrets"],
  Pod: ["v1", "pods"],
  Deployment: ["apps/v1", "deployments"],
  StatefulSet: ["apps/v1", "statefulsets"],
  Lease: ["coordination.k8s.io/v1", "leases"],
  Widget: ["example.com/v1", "widgets"],
};

export function operationsFor(seed, length) {
  const random = seededRandom(seed);
  const pick = (...choices) => choices[Math.floor(random() * choices.length)];
  const maybe = (value, chance = 0.4) => (random() < chance ? value : undefined);
  const rarely = (odd, usual) => (random() < 0.03 ? odd : usual);
  const some = (...choices) =>
    choices
      .map((choice) => [random(), choice])
      .filter(([rank]) => rank < 0.55)
      .sort(([a], [b]) => a - b)
      .map(([, choice]) => choice);
  const nonEmpty = (list) => (list.length > 0 ? list : undefined);
  const entries = (value) =>
    maybe(Object.fromEntries(nonEmpty(some("a", "b", "c"))?.map((key) => [key, value()]) ?? [["a", value()]]), 0.6);

  const container = (name) => ({
    name: rarely("Bad_Name", name),
    image: pick("app:1", "app:2", "app"),
    env: maybe(nonEmpty(some("A", "B", "C").map((variable) => ({ name: variable, value: pick("1", "2") })))),
    ports: maybe(nonEmpty(some(80, 443).map((containerPort) => ({ containerPort })))),
    args: maybe(nonEmpty(some("x", "y"))),
    resources: maybe({ limits: { cpu: pick("0.5", "1000m", 2), memory: pick("1024Mi", "1.5Gi") } }, 0.2),
  });
  const template = () => ({ containers: (nonEmpty(some("main", "side", "third")) ?? ["main"]).map(container) });
  const workload = (more) =>
    workloadSpec(rarely("other", "web"), { replicas: maybe(rarely(-1, pick(0, 1, 3))), ...more }, template());
  const bodies = {
    ConfigMap: () => ({ data: entries(() => rarely(7, pick("1", "2", ""))), immutable: rarely(true, undefined) }),
    Secret: () => ({ data: entries(() => pick("MQ==", "Mg==")) }),
    Pod: () => ({
      spec: podSpec({
        nodeName: maybe("node-1", 0.7),
        ...maybe(template(), 0.2),
        restartPolicy: rarely("Sometimes", undefined),
      }),
    }),
    Deployment: () => ({ spec: workload({ paused: maybe(true, 0.1), minReadySeconds: maybe(5, 0.2) }) }),
    StatefulSet: () => ({
      spec: workload({ serviceName: rarely("other", "web"), updateStrategy: maybe({ type: "OnDelete" }, 0.1) }),
    }),
    Lease: () => ({
      spec: {
        holderIdentity: pick("a", "b", ""),
        leaseDurationSeconds: maybe(rarely(0, 15)),
        renewTime: maybe(rarely("2030-01-01T00:00:00.123Z", "2030-01-01T00:00:00.123456Z")),
      },
    }),
    Widget: () => ({
      spec: {
        replicas: maybe(rarely(11, rarely("many", pick(0, 2, 3)))),
        color: maybe(rarely("blue", pick("red", "green"))),
        code: rarely("A1", pick("ab", "cd")),
        tags: maybe(nonEmpty(some("x", "y", "z"))),
        steps: maybe(nonEmpty(some("x", "y"))),
        limits: entries(() => pick(1, 2)),
        extra: maybe({ anything: pick(1, "a") }, 0.2),
        parts: maybe(nonEmpty(some("p", "q", "r").map((name) => ({ name, size: maybe(pick(1, 2)) }))), 0.6),
        unknown: rarely(1, undefined),
      },
    }),
  };
  const statuses = {
    Pod: () => ({
      phase: pick("Running", "Succeeded"),
      conditions: nonEmpty(some("Ready", "Custom").map((type) => ({ type, status: pick("True", "False") }))),
    }),
    Deployment: () => ({ replicas: pick(1, 2), observedGeneration: 1 }),
    StatefulSet: () => ({ replicas: pick(1, 2) }),
    Widget: () => ({ phase: pick("Up", "Down"), replicas: maybe(2) }),
  };

  // Three known differences are steered around: a write that follows one to scale, an applied `spec: {}`, and this.
  const deleteOptions = (preconditions) => ({
    gracePeriodSeconds: maybe(pick(0, 0, 600, 3000)),
    propagationPolicy: maybe(
      pick(preconditions?.resourceVersion ? "Orphan" : "Background", "Foreground", "Orphan"),
      0.25,
    ),
    preconditions,
    dryRun: rarely(["All"], undefined),
  });

  const kinds = [pick(...Object.keys(COLLECTIONS)), pick("Pod", "Deployment", "Widget")];
  return Array.from({ length }, (_, step) => {
    const kind = pick(...kinds);
    const name = rarely("Bad_Name", pick("one", "one", "two"));
    const metadata = () => ({
      labels: entries(() => rarely("not a label", pick("x", "y"))),
      annotations: maybe(
        entries(() => pick("x", "y")),
        0.3,
      ),
      finalizers: maybe(nonEmpty(some("example.com/a", "example.com/b")), 0.2),
    });
    const guards = () => ({
      resourceVersion: maybe(pick("$version", "$version", "$stale"), 0.3),
      uid: maybe(pick("$uid", "$uid", "wrong"), 0.15),
    });
    const whole = (more) => ({
      apiVersion: COLLECTIONS[kind][0],
      kind,
      ...bodies[kind](),
      metadata: { name, ...metadata(), ...more },
    });
    const status = statuses[kind]?.();
    const removal = () => ({
      metadata: pick({ labels: { a: null } }, { finalizers: null }, { labels: null }, { annotations: { b: null } }),
    });
    const query = { fieldManager: pick("alice", "bob"), dryRun: rarely("All", undefined) };
    const on = (method, more) => ({ kind, name, method, query, ...more });
    const apply = () =>
      on("PATCH", { patch: "apply", body: whole(maybe(guards(), 0.2)), query: { ...query, force: maybe(true) } });
    const create = () => on("POST", { name: undefined, about: name, body: { ...whole(), status: maybe(status, 0.2) } });
    const update = () =>
      on("PUT", {
        body: { ...whole({ ...guards(), ...maybe({ resourceVersion: "$version" }, 0.6) }), status: maybe(status, 0.2) },
      });
    if (step === length - 1) {
      return on("PATCH", { subresource: "scale", patch: "merge", body: { spec: { replicas: rarely(-1, 4) } } });
    }
    return pick(
      create,
      create,
      apply,
      apply,
      apply,
      update,
      () => on("GET", { query: {} }),
      () =>
        on("PATCH", {
          patch: "merge",
          body: pick({ ...bodies[kind](), metadata: guards() }, { metadata: metadata() }, removal()),
        }),
      () =>
        on("PATCH", {
          patch: "strategic",
          body: pick({ ...bodies[kind](), metadata: guards() }, { metadata: metadata() }, removal()),
        }),
      () =>
        on("PATCH", {
          patch: "json",
          body: some(
            { op: "test", path: "/metadata/labels/a", value: "x" },
            { op: pick("add", "replace"), path: "/metadata/labels/b", value: "y" },
            { op: "remove", path: pick("/metadata/finalizers/0", "/metadata/labels/c") },
          ),
        }),
      () =>
        on("PATCH", { subresource: "status", patch: pick("merge", "strategic"), body: { status, metadata: guards() } }),
      () =>
        on("PATCH", {
          subresource: "status",
          patch: "apply",
          body: { apiVersion: COLLECTIONS[kind][0], kind, metadata: { name }, status },
        }),
      () => on("GET", { subresource: "scale" }),
      () =>
        on("POST", { kind: "Pod", subresource: "binding", body: { metadata: { name }, target: { name: "node-2" } } }),
      () =>
        on("DELETE", {
          query: {},
          body: deleteOptions(maybe(guards())),
        }),
      () =>
        on("GET", {
          name: undefined,
          query: {
            labelSelector: maybe(rarely("a in x", pick("a=x", "a!=x", "b", "!b", "a in (x,y),c"))),
            fieldSelector: maybe(rarely("spec.nope=1", pick("metadata.name=one", "metadata.name!=one")), 0.2),
            limit: maybe(1),
          },
        }),
    )();
  });
}
