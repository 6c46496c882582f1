// Remakes the README's picture of a report.
import { rehearse, renderReport } from "../src/rehearsal/index.ts";
import { startBrowser } from "../test/support/browser.ts";

const tuned = {
  nodeLifecycle: { nodeMonitorGracePeriod: "30s", nodeEvictionRate: 0.5 },
  taintEviction: { podEvictionTimeout: "1m" },
};
const runs = [
  { name: "Stock Kubernetes", preset: "kcm" },
  { name: "Trimtab, tuned", settings: tuned },
];
const browser = await startBrowser();
const page = await browser.newPage({ viewport: { width: 1150, height: 1010 } });
await page.setContent(renderReport(await rehearse("zone-outage", { runs })));
await page.screenshot({ path: "docs/rehearsal.png" });
await browser.close();
