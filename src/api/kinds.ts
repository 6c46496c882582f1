import type { ICustomResourceDefinition } from "kubernetes-models/apiextensions.k8s.io/v1/CustomResourceDefinition";
import type { IControllerRevision } from "kubernetes-models/apps/v1/ControllerRevision";
import type { IDaemonSet } from "kubernetes-models/apps/v1/DaemonSet";
import type { IDeployment } from "kubernetes-models/apps/v1/Deployment";
import type { IReplicaSet } from "kubernetes-models/apps/v1/ReplicaSet";
import type { IStatefulSet } from "kubernetes-models/apps/v1/StatefulSet";
import type { IHorizontalPodAutoscaler } from "kubernetes-models/autoscaling/v2/HorizontalPodAutoscaler";
import type { ICronJob } from "kubernetes-models/batch/v1/CronJob";
import type { IJob } from "kubernetes-models/batch/v1/Job";
import type { ILease } from "kubernetes-models/coordination.k8s.io/v1/Lease";
import type { IPodDisruptionBudget } from "kubernetes-models/policy/v1/PodDisruptionBudget";
import type { IConfigMap } from "kubernetes-models/v1/ConfigMap";
import type { IEvent } from "kubernetes-models/v1/Event";
import type { INamespace } from "kubernetes-models/v1/Namespace";
import type { INode } from "kubernetes-models/v1/Node";
import type { IPersistentVolumeClaim } from "kubernetes-models/v1/PersistentVolumeClaim";
import type { IPod } from "kubernetes-models/v1/Pod";
import type { ISecret } from "kubernetes-models/v1/Secret";
import type { IService } from "kubernetes-models/v1/Service";
import type { IServiceAccount } from "kubernetes-models/v1/ServiceAccount";
import type { KubeObject, Namespaced, Stored } from "./objects.ts";
import { defineKind, type Kind } from "./view.ts";

function builtIn<T extends KubeObject>(apiVersion: string, kind: string, plural: string, namespaced = true): Kind<T> {
  return defineKind({ apiVersion, kind, plural, namespaced }) as unknown as Kind<T>;
}

export type ConfigMap = Namespaced<IConfigMap>;
export const ConfigMap = builtIn<ConfigMap>("v1", "ConfigMap", "configmaps");

export type Event = Namespaced<IEvent>;
export const Event = builtIn<Event>("v1", "Event", "events");

export type Namespace = Stored<INamespace>;
export const Namespace = builtIn<Namespace>("v1", "Namespace", "namespaces", false);

export type Node = Stored<INode>;
export const Node = builtIn<Node>("v1", "Node", "nodes", false);

export type PersistentVolumeClaim = Namespaced<IPersistentVolumeClaim>;
export const PersistentVolumeClaim = builtIn<PersistentVolumeClaim>(
  "v1",
  "PersistentVolumeClaim",
  "persistentvolumeclaims",
);

export type Pod = Namespaced<IPod>;
export const Pod = builtIn<Pod>("v1", "Pod", "pods");

export type Secret = Namespaced<ISecret>;
export const Secret = builtIn<Secret>("v1", "Secret", "secrets");

export type Service = Namespaced<IService>;
export const Service = builtIn<Service>("v1", "Service", "services");

export type ServiceAccount = Namespaced<IServiceAccount>;
export const ServiceAccount = builtIn<ServiceAccount>("v1", "ServiceAccount", "serviceaccounts");

export type DaemonSet = Namespaced<IDaemonSet>;
export const DaemonSet = builtIn<DaemonSet>("apps/v1", "DaemonSet", "daemonsets");

export type Deployment = Namespaced<IDeployment>;
export const Deployment = builtIn<Deployment>("apps/v1", "Deployment", "deployments");

export type ReplicaSet = Namespaced<IReplicaSet>;
export const ReplicaSet = builtIn<ReplicaSet>("apps/v1", "ReplicaSet", "replicasets");

export type StatefulSet = Namespaced<IStatefulSet>;
export const StatefulSet = builtIn<StatefulSet>("apps/v1", "StatefulSet", "statefulsets");

/** `T` with the field at the end of `Path` required. The path passes through lists. */
type RequiredAt<T, Path> = T extends (infer Item)[]
  ? RequiredAt<Item, Path>[]
  : Path extends [infer Last extends keyof T]
    ? T & Required<Pick<T, Last>>
    : Path extends [infer First, ...infer Rest]
      ? { [Name in keyof T]: Name extends First ? RequiredAt<T[Name], Rest> : T[Name] }
      : T;

/** The published schema has this field of a Job as optional, but the server fills it in. */
type WithPatternStatus<T, PathToJob extends string[]> = RequiredAt<
  T,
  [...PathToJob, "spec", "podFailurePolicy", "rules", "onPodConditions", "status"]
>;

export type CronJob = Namespaced<WithPatternStatus<ICronJob, ["spec", "jobTemplate"]>>;
export const CronJob = builtIn<CronJob>("batch/v1", "CronJob", "cronjobs");

export type Job = Namespaced<WithPatternStatus<IJob, []>>;
export const Job = builtIn<Job>("batch/v1", "Job", "jobs");

export type Lease = Namespaced<ILease>;
export const Lease = builtIn<Lease>("coordination.k8s.io/v1", "Lease", "leases");

export type CustomResourceDefinition = Stored<ICustomResourceDefinition>;
export const CustomResourceDefinition = builtIn<CustomResourceDefinition>(
  "apiextensions.k8s.io/v1",
  "CustomResourceDefinition",
  "customresourcedefinitions",
  false,
);

export type ControllerRevision = Namespaced<IControllerRevision>;
export const ControllerRevision = builtIn<ControllerRevision>("apps/v1", "ControllerRevision", "controllerrevisions");

export type HorizontalPodAutoscaler = Namespaced<IHorizontalPodAutoscaler>;
export const HorizontalPodAutoscaler = builtIn<HorizontalPodAutoscaler>(
  "autoscaling/v2",
  "HorizontalPodAutoscaler",
  "horizontalpodautoscalers",
);

/** The published schema has these counts as optional, but the server writes them even when they are zero. */
export type PodDisruptionBudget = Namespaced<
  RequiredAt<
    IPodDisruptionBudget,
    ["status", "currentHealthy" | "desiredHealthy" | "disruptionsAllowed" | "expectedPods"]
  >
>;
export const PodDisruptionBudget = builtIn<PodDisruptionBudget>(
  "policy/v1",
  "PodDisruptionBudget",
  "poddisruptionbudgets",
);
