import { Node } from "trimtab";
import { expect, test } from "vitest";
import { puppet, virtualNode } from "../../../test/support/providers.ts";
import { bodyOf } from "../../client/transport.ts";
import { releaseOf } from "./version.ts";

test.for([
  [{ gitVersion: "v1.31.4-eks-2d5f260", major: "1", minor: "31+" }, "1.31.4"],
  [{ gitVersion: "v1.30.14-gke.1036000" }, "1.30.14"],
  [{ gitVersion: "v1.33.1+k3s1", emulationMajor: "1", emulationMinor: "33" }, "1.33.1"],
  [{ gitVersion: "v1.34.3", emulationMajor: "1", emulationMinor: "32" }, "1.32.0"],
  [{ gitVersion: "v0.0.0-master+$Format:%H$", major: "1", minor: "35+" }, "1.35.0"],
  [{ gitVersion: "v0.0.0-master", major: "", minor: "" }, undefined],
])("%j is release %s", ([server, release]) => expect(releaseOf(server)).toBe(release));

test("a node follows the server's version down at once, up once no older server answers, and keeps it if none does", async () => {
  const { cluster, client } = await virtualNode(puppet());
  const { transport } = client.connection;
  const send = transport.send.bind(transport);
  const versionAfter = async (wait, ...gitVersions) => {
    let turn = 0;
    transport.send = async (request) => {
      if (!request.path.startsWith("/version")) return send(request);
      const body = bodyOf(Buffer.from(JSON.stringify({ gitVersion: gitVersions[turn++ % gitVersions.length] })));
      return { status: gitVersions[0] ? 200 : 403, headers: { "content-type": "application/json" }, body };
    };
    await cluster.advance(wait);
    return (await client.get(Node, { name: "vn" })).status.nodeInfo.kubeletVersion;
  };
  expect(await versionAfter(0)).toBe("v1.34.3-trimtab");
  expect(await versionAfter("70s", "v1.9.4-eks-abc")).toBe("v1.9.4-trimtab");
  expect(await versionAfter("11m", "v1.10.1", "v1.9.4")).toBe("v1.9.4-trimtab");
  expect(await versionAfter("6m", "v1.10.1")).toBe("v1.10.1-trimtab");
  expect(await versionAfter("20m")).toBe("v1.10.1-trimtab");
});
