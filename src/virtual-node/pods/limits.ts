/** What one pod may ask of a virtual node. */
import { InvalidInputError } from "../provider.ts";
import type { NodePod } from "./node-pod.ts";

/** This many container statuses still fit in a pod, even if each has the longest message. */
const MOST_CONTAINERS = 250;
const MOST_SOURCES = 200;

const countOf = ({ spec }: NodePod): number => (spec?.containers.length ?? 0) + (spec?.initContainers?.length ?? 0);

export const hasTooManyContainers = (pod: NodePod): boolean => countOf(pod) > MOST_CONTAINERS;

export function checkContainerCount(pod: NodePod): void {
  if (!hasTooManyContainers(pod)) return;
  const message = `the pod has ${countOf(pod)} containers, and a virtual node runs up to ${MOST_CONTAINERS}`;
  throw new InvalidInputError(message, { reason: "PodTooLarge" });
}

/** Each ConfigMap and Secret costs a request, or a watch. */
export function checkSourceCount(count: number): void {
  if (count <= MOST_SOURCES) return;
  const message = `the pod names more than ${MOST_SOURCES} ConfigMaps and Secrets, which is a virtual node's limit`;
  throw new InvalidInputError(message, { reason: "PodTooLarge" });
}
