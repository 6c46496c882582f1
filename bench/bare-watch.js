// The floor for a watch of whole objects: it takes the JSON from Node's HTTP/2 client, and only counts the lines.
import { readFileSync } from "node:fs";
import { connect } from "node:http2";

const { clusters, users } = JSON.parse(readFileSync(process.env.KUBECONFIG, "utf8"));
const { server, "certificate-authority": ca } = clusters[0].cluster;
const session = connect(server, { ca: readFileSync(ca), settings: { initialWindowSize: 2 ** 22 } });
session.once("connect", () => session.setLocalWindowSize(2 ** 30));

let events = 0;
const latest = [];
const version = () => Number([...latest.join("").matchAll(/"resourceVersion":"(\d+)"/g)].at(-1)?.[1] ?? 0);

function watch(query) {
  return session
    .request({ ":path": `/api/v1/pods?watch=true&${query}`, authorization: `Bearer ${users[0].user.token}` })
    .on("data", (chunk) => {
      for (let at = chunk.indexOf(10); at !== -1; at = chunk.indexOf(10, at + 1)) events++;
      if (latest.push(chunk) > 16) latest.shift();
    })
    .on("end", () => watch(`resourceVersion=${version()}`));
}

watch("sendInitialEvents=false&resourceVersionMatch=NotOlderThan").once("response", () => process.send("ready"));
process.on("message", () => process.send({ events, version: version() }));
process.on("disconnect", () => process.exit());
