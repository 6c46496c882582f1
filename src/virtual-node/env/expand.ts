/** Replaces each `$(NAME)` that `lookUp` knows, and each `$$` with `$`. What is put in is not scanned again. */
export function expand(text: string, lookUp: (name: string) => string | undefined): string {
  // An unclosed reference takes the rest of the text in one match, so that many of them cost no more than one.
  return text.replace(/\$\$|\$\(([^)]*)(\)?)/g, (whole, name: string | undefined, closing: string | undefined) => {
    if (name === undefined) return "$";
    return closing ? (lookUp(name) ?? whole) : whole.replaceAll("$$", () => "$");
  });
}
