import { K8s, kind } from "kubernetes-fluent-client";
import { answer, heard } from "./answer.js";

const pods = new Map();
const watcher = K8s(kind.Pod).Watch((pod, phase) => {
  if (phase === "DELETED") pods.delete(pod.metadata.uid);
  else pods.set(pod.metadata.uid, pod);
  heard(pod);
});
await watcher.start();
answer(() => [...pods.values()]);
