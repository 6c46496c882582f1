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
import type { KubeObject, Stored } from "./objects.ts";
import { defineKind, type Kind } from "./view.ts";

function builtIn<T extends KubeObject>(apiVersion: string, kind: string, plural: string, namespaced = true): Kind<T> {
  return defineKind({ apiVersion, kind, plural, namespaced }) as unknown as Kind<T>;
}

export type ConfigMap = Stored<IConfigMap>;
export const ConfigMap = builtIn<ConfigMap>("v1", "ConfigMap", "configmaps");

export type Event = Stored<IEvent>;
export const Event = builtIn<Event>("v1", "Event", "events");

export type Namespace = Stored<INamespace>;
export const Namespace = builtIn<Namespace>("v1", "Namespace", "namespaces", false);

export type Node = Stored<INode>;
export const Node = builtIn<Node>("v1", "Node", "nodes", false);

export type PersistentVolumeClaim = Stored<IPersistentVolumeClaim>;
export const PersistentVolumeClaim = builtIn<PersistentVolumeClaim>(
  "v1",
  "PersistentVolumeClaim",
  "persistentvolumeclaims",
);

export type Pod = Stored<IPod>;
export const Pod = builtIn<Pod>("v1", "Pod", "pods");

export type Secret = Stored<ISecret>;
export const Secret = builtIn<Secret>("v1", "Secret", "secrets");

export type Service = Stored<IService>;
export const Service = builtIn<Service>("v1", "Service", "services");

export type ServiceAccount = Stored<IServiceAccount>;
export const ServiceAccount = builtIn<ServiceAccount>("v1", "ServiceAccount", "serviceaccounts");

export type DaemonSet = Stored<IDaemonSet>;
export const DaemonSet = builtIn<DaemonSet>("apps/v1", "DaemonSet", "daemonsets");

export type Deployment = Stored<IDeployment>;
export const Deployment = builtIn<Deployment>("apps/v1", "Deployment", "deployments");

export type ReplicaSet = Stored<IReplicaSet>;
export const ReplicaSet = builtIn<ReplicaSet>("apps/v1", "ReplicaSet", "replicasets");

export type StatefulSet = Stored<IStatefulSet>;
export const StatefulSet = builtIn<StatefulSet>("apps/v1", "StatefulSet", "statefulsets");

export type CronJob = Stored<ICronJob>;
export const CronJob = builtIn<CronJob>("batch/v1", "CronJob", "cronjobs");

export type Job = Stored<IJob>;
export const Job = builtIn<Job>("batch/v1", "Job", "jobs");

export type Lease = Stored<ILease>;
export const Lease = builtIn<Lease>("coordination.k8s.io/v1", "Lease", "leases");

export type CustomResourceDefinition = Stored<ICustomResourceDefinition>;
export const CustomResourceDefinition = builtIn<CustomResourceDefinition>(
  "apiextensions.k8s.io/v1",
  "CustomResourceDefinition",
  "customresourcedefinitions",
  false,
);

export type ControllerRevision = Stored<IControllerRevision>;
export const ControllerRevision = builtIn<ControllerRevision>("apps/v1", "ControllerRevision", "controllerrevisions");

export type HorizontalPodAutoscaler = Stored<IHorizontalPodAutoscaler>;
export const HorizontalPodAutoscaler = builtIn<HorizontalPodAutoscaler>(
  "autoscaling/v2",
  "HorizontalPodAutoscaler",
  "horizontalpodautoscalers",
);

type BudgetStatus = NonNullable<IPodDisruptionBudget["status"]>;
/** The published schema has these as optional, but the server writes them even when they are zero. */
type BudgetCounts = Required<
  Pick<BudgetStatus, "currentHealthy" | "desiredHealthy" | "disruptionsAllowed" | "expectedPods">
>;

export type PodDisruptionBudget = Stored<
  Omit<IPodDisruptionBudget, "status"> & { status?: BudgetStatus & BudgetCounts }
>;
export const PodDisruptionBudget = builtIn<PodDisruptionBudget>(
  "policy/v1",
  "PodDisruptionBudget",
  "poddisruptionbudgets",
);
