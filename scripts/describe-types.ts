/** Run this to rewrite the sandbox's table of built-in types from a real API server. A cluster test checks it. */
import { writeFileSync } from "node:fs";
import { startControlPlane } from "trimtab/testing";
import { describeTypes } from "../test/support/describe-types.ts";
import installControlPlane from "../test/support/install-control-plane.ts";

installControlPlane();
const plane = await startControlPlane();
const types = await describeTypes(plane.client).finally(() => plane.stop());
const lines = Object.entries(types).map(([name, fields]) => `${JSON.stringify(name)}: ${JSON.stringify(fields)}`);
writeFileSync(new URL("../src/sandbox/schema/built-in-types.json", import.meta.url), `{\n${lines.join(",\n")}\n}\n`);
