import {
  type CustomKind,
  type Draft,
  defineKind,
  defineResource,
  Job,
  type Kind,
  Node,
  Pod,
  PodDisruptionBudget,
} from "trimtab";
import * as z from "zod";
import { accepts, client, manager, names, Website } from "./declared.ts";

const target = { name: "a" };
declare const namespaced: boolean;

// An object of a namespaced kind has a namespace, whatever is selected.
accepts<string>((await client.get(Pod, target)).metadata.namespace);
accepts<string>((await client.get(Pod.select({}).where({ labels: "a" }), target)).metadata.namespace);
accepts<string>((await client.get(Pod.select({ metadata: { labels: true } }), target)).metadata.namespace);
accepts<string>((await client.get(Website.select({}), target)).metadata.namespace);
accepts<string>((await client.get(defineKind<{ spec: object }>(names), target)).metadata.namespace);
manager.controller(Website).reconcile((site) => accepts<string>(site.metadata.namespace));
// @ts-expect-error
accepts<string>((await client.get(Node.select({}), target)).metadata.namespace);
// @ts-expect-error
accepts<string>((await client.get(defineKind({ ...names, namespaced }), target)).metadata.namespace);
const ClusterThing = defineResource({ ...names, namespaced: false, spec: z.object({}) });
// @ts-expect-error
accepts<string>((await client.get(ClusterThing, target)).metadata.namespace);

// A field that the server fills in is always there when it is read.
const site = await client.get(Website, target);
const { spec } = site;
accepts<{ replicas: number; tier: "web" | "batch"; every: string; ports: { protocol: string }[] }>(spec);
accepts<{ issuer: string } | undefined>(spec.tls);
accepts<{ weight: number } | undefined>(spec.pools?.a);
accepts<{ level: number; [other: string]: unknown } | undefined>(spec.extra);
accepts<number>((await client.get(Website.select({ spec: { replicas: true } }), target)).spec.replicas);
// @ts-expect-error
accepts<string>(spec.note);
// @ts-expect-error
accepts<object>(spec.tls);

// The default of a transformed field is not in the CRD.
// @ts-expect-error
accepts<string>(spec.timeout);
// @ts-expect-error
accepts<string>(spec.trimmed);
// @ts-expect-error
accepts<object>(spec.mixed);

// A field with a default can be left out of every write.
const short = { image: "nginx", ports: [{ port: 80 }] };
accepts<Draft<Website>>({ spec: short });
await client.create(Website, { metadata: target, spec: short });
await client.create(Website, site);
await client.apply(Website, { metadata: target, spec: short });
await client.update(Website, { ...site, spec: short });
await client.patch(Website, site, { merge: { spec: short } });
manager.controller(Pod).reconcile(async (_pod, { apply }) => void (await apply(Website, { spec: short })));
// @ts-expect-error
await client.create(Website, { spec: { replicas: 1 } });
// @ts-expect-error
await client.create(Website, { spec: { image: "nginx", replcas: 1 } });
// @ts-expect-error
await client.update(Website, await client.get(Website.select({ spec: true }), target));

accepts<Kind<Website>>(Website);
accepts<CustomKind[]>([Website, ClusterThing]);
declare function specOf<Spec extends z.ZodType, Status extends z.ZodType>(
  kind: CustomKind<Spec, Status>,
): z.output<Spec>;
accepts<number>(specOf(Website).every);

// The built-in kinds have the fields of Kubernetes 1.34, and those that the server always sends are required.
await client.create(Pod, { spec: { containers: [], hostnameOverride: "a" } });
accepts<{ disruptionsAllowed: number } | undefined>((await client.get(PodDisruptionBudget, target)).status);
const { rules = [] } = (await client.get(Job, target)).spec?.podFailurePolicy ?? {};
accepts<{ onPodConditions?: { status: string }[] }[]>(rules);
