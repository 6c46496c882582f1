// One rehearsal through the built package: `cli` or `library`, and a scenario.
const [way, scenario] = process.argv.slice(2);
const print = console.log;
process.on("exit", () =>
  print(
    JSON.stringify({ seconds: performance.now() / 1000, peakMiB: process.resourceUsage().maxRSS / 1024, measures }),
  ),
);

let measures;
if (way === "library") {
  const { rehearse } = await import("../dist/rehearsal/index.js");
  ({ measures } = (await rehearse(scenario)).runs[0]);
} else {
  console.log = (json) => {
    ({ measures } = JSON.parse(json).runs[0]);
  };
  process.argv.splice(2, Infinity, "rehearse", scenario, "-o", "json");
  await import("../dist/cli/main.js");
}
