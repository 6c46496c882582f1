import {
  type Context,
  CustomResourceDefinition,
  changed,
  controllerOf,
  Deployment,
  generationChanged,
  type Index,
  type Kind,
  type KubeObject,
  type ObjectContext,
  type ObjectOf,
  Pod,
  type Predicate,
  type Watched,
} from "trimtab";
import { accepts, client, manager, Website } from "./declared.ts";

const pods = manager.watch(Pod);

// Nothing that the cache gives can be changed.
manager.controller(Website).reconcile(async (site, { get, list }) => {
  // @ts-expect-error
  site.spec.image = "nginx";
  // @ts-expect-error
  delete site.spec.note;
  // @ts-expect-error
  site.spec.ports.push({ port: 80, protocol: "TCP" });
  // @ts-expect-error
  site.spec.ports.sort();
  // @ts-expect-error
  site.spec.ports[0] = { port: 80, protocol: "TCP" };
  // @ts-expect-error
  for (const port of site.spec.ports) port.port++;
  // @ts-expect-error
  if (site.metadata.labels) site.metadata.labels.tier = "web";
  // @ts-expect-error
  (await get(Pod, site))?.spec?.containers.pop();
  // @ts-expect-error
  for (const pod of await list(Pod.select({ spec: { tolerations: true } }))) pod.spec?.tolerations?.reverse();
  // @ts-expect-error
  for (const definition of await list(CustomResourceDefinition)) definition.spec.versions.shift();
});
// @ts-expect-error
manager.controller(Pod).finalizer("example.com/a", (pod) => void pod.metadata.finalizers?.splice(0));
// @ts-expect-error
manager.controller(Pod, { when: (pod) => !!pod.spec?.containers.pop() });
// @ts-expect-error
manager.controller(Pod, { when: changed((pod) => pod.metadata.finalizers?.sort()) });
// @ts-expect-error
manager.controller(Website).owns(Pod, { when: (pod) => !!pod.spec?.containers.pop() });
// @ts-expect-error
manager.controller(Website).watches(Pod, (pod) => pod.metadata.finalizers?.sort());
// @ts-expect-error
pods.get("a/b")?.spec?.containers.pop();
// @ts-expect-error
pods.list()[0]?.spec?.containers.pop();
// @ts-expect-error
pods.index((pod) => pod.metadata.finalizers?.sort());
// @ts-expect-error
pods.onChange(({ object }) => object.spec?.containers.pop());

// A cached object is accepted wherever its mutable type is, and a copy of it can be changed.
manager.controller(Website).reconcile(async (site, { apply, list }) => {
  accepts<Website>(site);
  accepts<[number, number] | undefined>(site.spec.range);
  controllerOf(site)?.name;
  const found = await list(Pod);
  found.sort((a, b) => a.metadata.name.localeCompare(b.metadata.name)).push(await client.get(Pod, site));
  for (const pod of found) {
    accepts<Pod>(pod);
    accepts<string[]>([pod].flatMap(({ metadata }) => metadata.finalizers ?? []));
    await apply(Deployment, { spec: { selector: {}, template: { spec: pod.spec } } });
    await client.patch(Pod, pod, { merge: { spec: { tolerations: pod.spec?.tolerations } } });
    await client.patch(Pod, pod, { strategic: { spec: { containers: pod.spec?.containers } } });
    await client.update(Pod, pod);
  }
  const copy: Website = structuredClone(site);
  copy.spec.ports.push({ port: 80, protocol: "TCP" });
  const spec = { ...site.spec };
  spec.image = "nginx";
  const labels = { ...site.metadata.labels };
  labels.tier = "web";
  [...site.spec.ports].sort();
  site.spec.ports.filter(({ port }) => port > 0).sort();
  site = await client.update(Website, copy);
  (await client.get(Website, site)).spec.image = "nginx";
});

// Code that names the mutable types, or is generic, still fits.
declare function reconcile(site: ObjectOf<typeof Website>, context: ObjectContext<Website>): Promise<void>;
declare const isBound: Predicate<Pod>;
manager.controller(Website, { when: generationChanged }).owns(Pod, { when: isBound }).reconcile(reconcile);
manager.controller(Pod, { when: changed((pod: Pod) => pod.spec) });
accepts<Watched>(pods);
accepts<Watched<Pod>>(pods);
accepts<Watched<KubeObject & { spec?: { nodeName?: string } }>>(pods);
accepts<Index<Pod>>(pods.index((pod: Pod) => pod.spec?.nodeName));

export async function generic<T extends KubeObject>(kind: Kind<T>, { list }: Context, use: (object: T) => void) {
  manager.controller(kind, { when: generationChanged }).reconcile(use);
  accepts<T[]>(await list(kind));
  accepts<T[]>(manager.watch(kind).list());
  await client.update(kind, await client.get(kind, { name: "a" }));
}
declare function first<T extends KubeObject>(watched: Watched<T>): T;
accepts<Pod>(first(pods));
