/** A rehearsal in words, for the terminal and the page alike. */
import { formatCount, formatSpan } from "../charts/chart.ts";
import type { Rehearsal } from "./rehearse.ts";

const counted = (count: number, noun: string): string => `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;

export function sceneOf({ cluster: { nodes, zones }, runs, duration, seed }: Rehearsal): string {
  const pods = counted(runs[0]?.atStart.pods ?? 0, "pod");
  return `${counted(nodes, "node")} in ${counted(zones, "zone")} with ${pods}, for ${formatSpan(duration)}, with seed ${seed}`;
}

/** What a reader must know before trusting the figures. */
export function caveatsOf({ cluster: { notModelled, simplified }, runs }: Rehearsal): string[] {
  const kinds = Object.entries(notModelled).map(([kind, count]) => `${formatCount(count)} ${kind}`);
  const missing = runs[0]?.atStart.missing ?? 0;
  return [
    ...(kinds.length > 0 ? [`Not modelled: ${kinds.join(", ")}.`] : []),
    ...Object.entries(simplified).map(([what, count]) => `${what}: ${formatCount(count)}.`),
    ...(missing > 0
      ? [`Workloads lack ${counted(missing, "ready pod")} from the start, and count as whole without them.`]
      : []),
    ...runs.flatMap(({ name, failures }) =>
      Object.entries(failures).map(
        ([controller, count]) => `In ${name}, ${counted(count, "reconcile")} of ${controller} failed.`,
      ),
    ),
  ];
}

export const hasExpectations = ({ expect }: Rehearsal): boolean => Object.values(expect).some(Boolean);

export function verdictOf(rehearsal: Rehearsal): string {
  const { runs } = rehearsal;
  const passing = runs.filter(({ missed }) => missed.length === 0).map(({ name }) => name);
  if (!hasExpectations(rehearsal)) return "The scenario has no expectations.";
  if (passing.length === runs.length) return `Every expectation is met${runs.length > 1 ? ", in every run" : ""}.`;
  if (runs.length === 1) return `Not met: ${runs[0]?.missed.join(", ")}.`;
  return passing.length > 0 ? `The expectations are met by: ${passing.join("; ")}.` : "No run meets the expectations.";
}
