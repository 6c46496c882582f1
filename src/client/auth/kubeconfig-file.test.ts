import { expect, test } from "vitest";
import { folderWith } from "../../../test/support/helpers.ts";
import { readKubeconfigFile } from "./kubeconfig-file.ts";

const read = (content) => readKubeconfigFile(folderWith({ config: content })("config"));
const userOf = async (fields) => (await read(`users:\n- name: u\n  user: ${fields}\n`)).users[0].user;
const clusterOf = async (fields) => (await read(`clusters:\n- name: c\n  cluster: ${fields}\n`)).clusters[0].cluster;

test("a !!binary value is the text that it encodes", async () => {
  expect(await userOf("\n    token: !!binary |\n      c2Vj\n      cmV0")).toMatchObject({ token: "secret" });
});

test("text that looks like a number or a boolean stays as it was typed", async () => {
  const user = await userOf("{token: 0123, exec: {apiVersion: v1, command: a, args: [1.10, no, https://a/?b]}}");
  expect(user).toMatchObject({ token: "0123", exec: { args: ["1.10", "no", "https://a/?b"] } });
});

test.for([
  ["y", true],
  ["N", false],
  ['"true"', true],
  ["1", true],
])("%s is a boolean", async ([word, value]) => {
  expect(await clusterOf(`{insecure-skip-tls-verify: ${word}}`)).toMatchObject({ "insecure-skip-tls-verify": value });
});

test("an extension keeps its numbers and booleans", async () => {
  const { extensions } = await clusterOf("{extensions: [{name: 1, extension: {port: 443, tls: yes, id: '7'}}]}");
  expect(extensions).toEqual([{ name: "1", extension: { port: 443, tls: true, id: "7" } }]);
});

test("as for kubectl, the last of a repeated key counts, a merge replaces, and a second document is not read", async () => {
  expect(await userOf("{token: a, token: b, as: c, <<: {as: d}}\n---\nusers: []")).toMatchObject({
    token: "b",
    as: "d",
  });
});

test("a kubeconfig that PowerShell wrote is read", async () => {
  expect(await read(Buffer.from("\ufeffcurrent-context: é\r\n", "utf16le"))).toMatchObject({ "current-context": "é" });
});
