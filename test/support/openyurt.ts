/** Small definitions of OpenYurt's kinds, and workloads as its controller left them. */
import { defineKind } from "trimtab";

const GROUP = "apps.openyurt.io";
export const NodePool = defineKind({
  apiVersion: `${GROUP}/v1beta2`,
  kind: "NodePool",
  plural: "nodepools",
  namespaced: false,
});
export const YurtAppDaemon = defineKind({
  apiVersion: `${GROUP}/v1alpha1`,
  kind: "YurtAppDaemon",
  plural: "yurtappdaemons",
});
export const NODE_POOL = `${GROUP}/nodepool`;

const open = { type: "object", "x-kubernetes-preserve-unknown-fields": true };

export const definitionOf = ({ resource: { apiVersion, kind, plural, namespaced } }) => ({
  apiVersion: "apiextensions.k8s.io/v1",
  kind: "CustomResourceDefinition",
  metadata: { name: `${plural}.${GROUP}` },
  spec: {
    group: GROUP,
    scope: namespaced ? "Namespaced" : "Cluster",
    names: { kind, plural },
    versions: [
      {
        name: apiVersion.split("/")[1],
        served: true,
        storage: true,
        subresources: { status: {} },
        schema: { openAPIV3Schema: open },
      },
    ],
  },
});

export function daemon(name, pod = {}) {
  const metadata = { labels: { app: name }, creationTimestamp: null };
  const template = { metadata, spec: { containers: [{ name: "main", image: "app:1" }], ...pod } };
  const selector = { matchLabels: { app: name } };
  return {
    metadata: { name },
    spec: {
      selector,
      nodepoolSelector: {},
      workloadTemplate: { deploymentTemplate: { metadata, spec: { replicas: 1, selector, template } } },
    },
  };
}

export function inheritedDeployment(owner, pool, { suffix = "x7k2p", taints = [] } = {}) {
  const { spec } = owner.spec.workloadTemplate.deploymentTemplate;
  const matchLabels = { ...owner.spec.selector.matchLabels, [`${GROUP}/pool-name`]: pool };
  const labels = { ...matchLabels, [`${GROUP}/controller-revision-hash`]: `${owner.metadata.name}-5d8b7c6f9` };
  const {
    apiVersion,
    kind,
    metadata: { name, uid },
  } = owner;
  const tolerations = taints.map(({ key, effect }) => ({ key, operator: "Exists", effect }));
  return {
    metadata: {
      name: `${name}-${pool}-${suffix}`,
      labels,
      annotations: { [`${GROUP}/ref-nodepool`]: pool },
      ownerReferences: [{ apiVersion, kind, name, uid, controller: true }],
    },
    spec: {
      ...spec,
      selector: { matchLabels },
      template: {
        metadata: { labels },
        spec: { ...spec.template.spec, nodeSelector: { [NODE_POOL]: pool }, tolerations },
      },
    },
  };
}

/**
 * Plays what OpenYurt 1.3 to 1.6 do to a daemon's status after any change to the daemon. Their controller crashes on a
 * status that has a revision and no collision count, and here it fails for good.
 */
export function playOpenYurt(manager) {
  manager.controller(YurtAppDaemon).reconcile(({ status }, { setStatus }) => {
    if (status?.currentRevision && status.collisionCount === undefined) throw new Error("no collisionCount");
    const others = status?.conditions?.filter(({ type }) => type !== "WorkLoadUpdated") ?? [];
    return setStatus({
      currentRevision: status?.currentRevision || "web-5d8b7c6f9",
      collisionCount: 0,
      templateType: "Deployment",
      conditions: [...others, { type: "WorkLoadUpdated", status: "True" }],
    });
  });
}
