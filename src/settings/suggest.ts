import { distance } from "fastest-levenshtein";

/** The known name that `typed` most likely meant: one that is a few edits away, or else one that contains `typed`. */
export function nearest(typed: string, known: readonly string[]): string | undefined {
  const word = typed.toLowerCase().slice(0, 200);
  const ranked = known
    .map((name) => ({ name, edits: distance(word, name.toLowerCase()) }))
    .sort((a, b) => a.edits - b.edits);
  const match =
    ranked.find(({ edits }) => edits <= Math.max(2, word.length / 3)) ??
    ranked.find(({ name }) => word.length >= 3 && name.toLowerCase().includes(word.replace(/^-+/, "")));
  return match?.name;
}
