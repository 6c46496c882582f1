/**
 * Which taints and labels define a pool. A Node does not record when or why it was tainted, so a pool is defined by the
 * nodes that it starts with. The annotations of the pool's workload keep the definition across restarts.
 */
import { formatTime } from "../../index.ts";
import { hasJoinedWith, type Member } from "./members.ts";
import type { Pool } from "./pools.ts";
import { soundsTemporary } from "./taints.ts";
import {
  AWAITS_TAINTS,
  LEAVING_SINCE,
  POD_HASH,
  rememberedArrivals,
  rememberedLabels,
  rememberedTaints,
} from "./workload.ts";

/** Taints are as `idOf` gives them. */
export interface PoolDefinition {
  /** The taints that the pool's pods tolerate. */
  taints: string[];
  /** The taints that all the pool's nodes have, and that its pods do not tolerate. */
  otherTaints: string[];
  /** The taints that will define the pool once its older nodes have gone, each with the creation time of its first node. */
  arrivingTaints: Record<string, string>;
  /** The pool's labels that overrides select by. */
  labels: Record<string, string>;
  /** Whether the pool's taints are still to be taken from its nodes. */
  awaitsTaints: boolean;
  /** When the definition can change by time alone, in epoch milliseconds. Infinity for never. */
  validUntil: number;
}

interface DefinitionOptions {
  tolerateTaints: boolean;
  /** The keys of the labels that overrides select by. */
  selectedBy: ReadonlySet<string>;
  /** The annotations of the pool's workload. */
  annotations: Record<string, string> | undefined;
  now: number;
}

export function definitionOf(
  pool: Pool,
  { tolerateTaints, selectedBy, annotations = {}, now }: DefinitionOptions,
): PoolDefinition {
  const selected = (labels: Record<string, string>) => Object.entries(labels).filter(([key]) => selectedBy.has(key));
  if (pool.declaredTaints) {
    const taints = tolerateTaints ? pool.declaredTaints : [];
    const labels = Object.fromEntries(selected(pool.labels));
    return { taints, otherTaints: [], arrivingTaints: {}, labels, awaitsTaints: false, validUntil: Infinity };
  }

  let validUntil = Infinity;
  /** Whether every node that lacks a label or taint is so new that it may yet be given that label or taint. */
  const mayYetCome = (lacks: (member: Member) => boolean): boolean => {
    const until = pool.members.find(lacks)?.setUpAt ?? Infinity;
    if (until > now) validUntil = Math.min(validUntil, until);
    return until > now;
  };
  const keptLabels = selected(rememberedLabels(annotations)).filter(
    ([key, value]) => !Object.hasOwn(pool.labels, key) && mayYetCome(({ labels }) => labels[key] !== value),
  );
  const labels = Object.fromEntries([...keptLabels, ...selected(pool.labels)]);
  if (!tolerateTaints)
    return { taints: [], otherTaints: [], arrivingTaints: {}, labels, awaitsTaints: true, validUntil };

  const kept = rememberedTaints(annotations).filter((it) => pool.anyTaints.has(it) || mayYetCome(() => true));
  const arrivals = arrivalsOf(pool, annotations);
  const gained = isStarting(pool, annotations)
    ? pool.sharedTaints
    : pool.sharedTaints.filter((it) => haveAllJoinedWith(pool, it, arrivals.get(it)));
  const taints = [...new Set([...kept, ...gained.filter((it) => !soundsTemporary(it))])];
  const otherTaints = pool.sharedTaints.filter((it) => !taints.includes(it));
  const arrivingTaints = Object.fromEntries(
    [...arrivals].filter(([it]) => !taints.includes(it) && !soundsTemporary(it)),
  );
  return { taints, otherTaints, arrivingTaints, labels, awaitsTaints: pool.members.length === 0, validUntil };
}

/** The taints that nodes have joined with, as this manager has seen or an earlier manager has noted. */
function arrivalsOf(pool: Pool, annotations: Record<string, string>): Map<string, string> {
  const seen = Array.from(pool.arrivals, ([taint, at]): [string, string] => [taint, formatTime(at)]);
  return new Map([...seen, ...rememberedArrivals(annotations).filter(([taint]) => pool.anyTaints.has(taint))]);
}

/** A node whose joining was not seen is taken to have joined with the taint, if an earlier node did. */
function haveAllJoinedWith({ members, key }: Pool, taint: string, since = ""): boolean {
  return members.every(
    (it) => hasJoinedWith(it, key, taint) || (!it.taintedAt.has(taint) && it.createdAt >= Date.parse(since)),
  );
}

/** Whether the pool's workload has yet to be written for any of the nodes that the pool now has. */
function isStarting({ members }: Pool, annotations: Record<string, string>): boolean {
  const lostAt = Date.parse(annotations[LEAVING_SINCE] ?? "");
  return !annotations[POD_HASH] || !!annotations[AWAITS_TAINTS] || members.every((it) => it.createdAt >= lostAt);
}
