import {
  type Client,
  type Controller,
  type Manager,
  NotFoundError,
  type ObjectContext,
  type Outcome,
  tuningOf,
  Veto,
} from "../../index.ts";
import { KcmLease } from "../rivals/index.ts";
import { AddressedNode } from "./addressed-node.ts";
import { Allocator } from "./allocator.ts";
import { Blocks } from "./blocks.ts";
import { formatCidr } from "./cidr.ts";
import { lookForRivals } from "./rivals.ts";
import { maskFor, NAME, type NodeIpamSettings, needsWhole } from "./settings.ts";

/** Gives each node that has no podCIDRs a block of each of the cluster's ranges. */
export function assignCidrs(manager: Manager, settings: NodeIpamSettings): Controller {
  const { clusterCIDR, serviceClusterIPRange, queue } = settings;
  const allocator = new Allocator(
    clusterCIDR.map((range) => new Blocks(range, maskFor(range, settings))),
    serviceClusterIPRange,
  );
  /** Names of the nodes that found no free block. */
  const unserved = new Set<string>();
  /** Nodes known only from the live list, by UID. The cache may never see such a node if it is soon deleted. */
  const unseen = new Map<string, AddressedNode>();
  let caughtUp: Promise<void> | undefined;

  const rivals = lookForRivals(manager);

  // Whoever had the job meanwhile may have made writes that the cache has yet to show.
  rivals.job.observe(() => {
    caughtUp = undefined;
  });

  const nodes = manager.watch(AddressedNode);
  const isCached = (node: AddressedNode): boolean => nodes.get(node)?.metadata.uid === node.metadata.uid;
  nodes.onChange(({ type, object: { metadata, spec } }) => {
    unseen.delete(metadata.uid);
    const hasFreed =
      type === "deleted"
        ? allocator.release(metadata.uid)
        : spec?.podCIDRs && allocator.record(metadata.uid, spec.podCIDRs);
    if (!hasFreed) return;
    for (const name of unserved) controller.enqueue(name);
    unserved.clear();
  });

  /** Lists the nodes from the server, because the cache may not have the last leader's last writes. */
  async function recordLiveNodes(client: Client): Promise<void> {
    const { items } = await client.list(AddressedNode).catch((error) => {
      caughtUp = undefined;
      throw error;
    });
    for (const node of items) {
      if (node.spec?.podCIDRs) allocator.record(node.metadata.uid, node.spec.podCIDRs);
      if (!isCached(node)) unseen.set(node.metadata.uid, node);
    }
  }

  async function releaseUnseenThatAreGone(client: Client): Promise<void> {
    for (const [uid, node] of unseen) {
      if ((await client.find(AddressedNode, node))?.metadata.uid !== uid && unseen.delete(uid)) allocator.release(uid);
    }
  }

  async function reconcile(node: AddressedNode, { client, event, explain, log }: ObjectContext): Promise<Outcome> {
    const warn = (reason: string, message: string): void => {
      event("Warning", reason, message);
      log.warn({ reason }, `node ${node.metadata.name}: ${message}`);
    };
    if (node.spec?.podCIDRs) {
      const outOfRange = allocator.outOfRangeOf(node.metadata.uid);
      if (outOfRange.length > 0) {
        warn(
          "CIDROutOfRange",
          `Its ${outOfRange.join(" and ")} is outside ${clusterCIDR.map(formatCidr).join(" and ")}, and is left as it is`,
        );
      }
      return;
    }
    const wait = rivals.waitBeforeActing(node.metadata.uid);
    if (wait > 0) return { requeueAfter: wait };
    caughtUp ??= recordLiveNodes(client);
    await caughtUp;
    if (unserved.has(node.metadata.name)) await releaseUnseenThatAreGone(client);
    if (allocator.isContested(node.metadata.uid)) {
      // If an earlier write did land, the cache is about to show it.
      if ((await client.find(AddressedNode, node))?.spec?.podCIDRs) return;
      allocator.release(node.metadata.uid);
    }
    // Blocks set aside for a node that has gone would never be released.
    if (node.metadata.deletionTimestamp || !isCached(node)) return;

    const cidrs = allocator.assign(node.metadata.uid);
    if (cidrs instanceof Blocks) {
      unserved.add(node.metadata.name);
      warn("CIDRNotAvailable", `No block is free in ${cidrs}`);
      return { requeueAfter: "5m" };
    }
    const guarded = client.onlyIf(() => !allocator.isContested(node.metadata.uid), { resend: true });
    try {
      await guarded.patch(AddressedNode, node, { strategic: { spec: { podCIDR: cidrs[0], podCIDRs: [...cidrs] } } });
    } catch (error) {
      if (error instanceof NotFoundError) return;
      if (!(error instanceof Veto)) {
        event("Warning", "CIDRAssignmentFailed", `Could not assign ${cidrs.join(" and ")}, and will try again`);
      }
      throw error;
    }
    explain({
      action: "assign",
      part: cidrs.length > 1 ? "the pod CIDRs" : "the pod CIDR",
      reason: "podCIDRs",
      message: `${node.metadata.name} gets ${cidrs.join(" and ")}, the next free in clusterCIDR`,
      setting: "nodeIPAM.clusterCIDR",
    });
  }

  const controller: Controller = manager
    .controller(AddressedNode, {
      name: NAME,
      needsWhole,
      job: rivals.job,
      ...tuningOf(queue),
      when: (node, previous) =>
        !node.spec?.podCIDRs || (!previous?.spec?.podCIDRs && allocator.outOfRangeOf(node.metadata.uid).length > 0),
    })
    .reads(KcmLease)
    .needs(AddressedNode, ["patch"])
    .reconcile(reconcile);
  return controller;
}
