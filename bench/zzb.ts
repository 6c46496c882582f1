import * as s from "./soak.ts";
process.on("SIGTERM",()=>process.exit(1));
const runs = [];
for (const a of process.argv.slice(2)) runs.push(await (a==="seeds"? s.manySeeds(): a==="kills"? s.realWithKills(): s.longLived(a==="real")));
s.report(runs);
