// The side of a pod cache that talks to the benchmark. It is the same for every contender.
import { createHash } from "node:crypto";

const progress = { events: 0, version: 0 };

export function heard(pod) {
  progress.events++;
  progress.version = Math.max(progress.version, Number(pod.metadata.resourceVersion));
}

function digest(pods, describe) {
  const lines = pods.map((pod) => JSON.stringify(describe(pod)));
  return createHash("sha256").update(lines.sort().join("\n")).digest("hex");
}

const selected = ({ metadata, spec, status }) => [
  [metadata.uid, metadata.resourceVersion, metadata.labels.app, metadata.ownerReferences[0].uid],
  [spec.nodeName, status.phase, status.podIP, status.conditions.map((it) => [it.type, it.status])],
];

const whole = (pod) => [
  selected(pod),
  pod.spec.volumes.map(({ name }) => name),
  pod.spec.containers.map(({ image, env }) => [image, env?.map((it) => [it.name, it.value])]),
  pod.status.containerStatuses.map((it) => [it.containerID, it.restartCount, it.ready]),
];

/** Call it once the cache has synced. */
export function answer(listPods) {
  process.on("message", (question) => {
    process.send(question === "progress" ? progress : digest(listPods(), { selected, whole }[question]));
  });
  process.on("disconnect", () => process.exit());
  process.send("ready");
}
