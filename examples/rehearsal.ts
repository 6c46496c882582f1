import { type Manager, Node } from "trimtab";
import { rehearse } from "trimtab/rehearsal";

/** Deletes a node that has fallen silent, as a cloud's controller does once the machine is gone. */
function reaper(manager: Manager): void {
  manager.controller(Node).reconcile(async (node, { client, explain }) => {
    if (!node.status?.conditions?.some(({ type, status }) => type === "Ready" && status === "Unknown")) return;
    await client.delete(Node, node);
    explain({ action: "delete", reason: "Silent", message: "its machine is gone" });
  });
}

const { runs } = await rehearse("zone-outage", {
  runs: [{ name: "as it is" }, { name: "with the reaper", setup: reaper }],
});
for (const { name, measures } of runs)
  console.log(`${name}: whole after ${Math.round((measures.wholeAgain ?? Infinity) / 1000)} s`);
