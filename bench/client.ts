import { measure } from "./measure.ts";
import { printTable } from "./report.ts";

export async function reconnects(): Promise<void> {
  printTable(
    "Open a watch again and again",
    ["Watches opened", "Heap, MiB", "Sockets"],
    await measure("reconnects.js"),
  );
}
