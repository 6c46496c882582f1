/**
 * Takes a node's vote away before the node goes, so that the other nodes keep their quorum.
 * The memo has `voter`, the node's ID, and while the exclusions are being cleared `otherExclusions`.
 */
import { TrimtabError } from "../../../index.ts";
import type { Drain, Waiting } from "./hook.ts";
import { type Member, type NodeQuery, queryFor, type SearchCluster } from "./search-cluster.ts";

/** Gives undefined once the cluster can elect a leader without this node. */
export async function withdrawVote(
  node: Member,
  members: Member[],
  cluster: SearchCluster,
  drain: Drain,
): Promise<Waiting | undefined> {
  if (!node.canLead) return undefined;
  const others = members.filter((it) => it.canLead && it !== node).length;
  // A replaced node comes back, and two other voters are a quorum meanwhile. With no other, an exclusion cannot help.
  if (drain.purpose === "Replace" && others !== 1) return undefined;
  if (others === 0) return members.length > 1 ? { waiting: "no other node of the cluster can lead it" } : undefined;
  let voting = await cluster.voting();
  if (!voting.excluded.includes(queryFor(node.id))) {
    await drain.remember({ voter: node.id });
    await cluster.excludeFromVoting(queryFor(node.id));
    voting = await cluster.voting();
  }
  return voting.voters.includes(node.id) ? { waiting: "the cluster still counts its vote" } : undefined;
}

/** Removes our exclusion. The API can only clear all exclusions, so the exclusions that others made are put back. */
export async function restoreVote(cluster: SearchCluster, drain: Drain): Promise<void> {
  const { voter, otherExclusions = "" } = drain.memo;
  if (voter === undefined) return;
  const { excluded } = await cluster.voting();
  const others = new Set(otherExclusions.split("&").filter(Boolean) as NodeQuery[]);
  if (excluded.includes(queryFor(voter))) {
    if (!drain.pod) await confirmLeft(voter, cluster, drain);
    for (const it of excluded.splice(0)) if (it !== queryFor(voter)) others.add(it);
    if (others.size > 0) await drain.remember({ otherExclusions: [...others].join("&") });
    await cluster.clearVotingExclusions();
  }
  for (const it of others) if (!excluded.includes(it)) await cluster.excludeFromVoting(it);
}

/** A node can outlive its pod's deletion for a moment, and would get its vote back just before it dies. */
async function confirmLeft(id: string, cluster: SearchCluster, { ip, peers }: Drain): Promise<void> {
  const isSuccessor = peers.some(({ status }) => status?.podIP === ip);
  if (!isSuccessor && (await cluster.members()).some((it) => it.id === id && it.ip === ip)) {
    throw new TrimtabError("its node has not left the cluster yet");
  }
}
