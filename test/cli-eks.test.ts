import { describe, expect, test } from "vitest";
import { trimtab } from "./support/cli.ts";
import { eksStandIn } from "./support/eks-stand-in.ts";
import { folderWith } from "./support/helpers.ts";

const EXAMPLE = "examples/eksctl.yaml";

describe("eks", () => {
  test("check and template need no AWS, and a fault exits with 2 and prints no result", async () => {
    const env = { AWS_EC2_METADATA_DISABLED: "true" };
    const bad = folderWith({ c: "apiVersion: eksctl.io/v1alpha5\nkind: ClusterConfig\nmetadata: { name: ../x }" })("c");
    expect(await trimtab(["eks", "check", "-f", EXAMPLE], env).ended).toMatchObject({
      code: 0,
      stdout: expect.stringContaining("limits of tier tier-xl"),
    });
    expect(
      Object.keys(
        JSON.parse((await trimtab(["eks", "template", "-f", EXAMPLE], env).ended).stdout).KubeControllerManagerConfig,
      ),
    ).toHaveLength(2);
    const { env: loopback } = await eksStandIn();
    for (const command of ["check", "template", "plan", "apply"]) {
      expect(await trimtab(["eks", command, "-f", bad], loopback).ended).toMatchObject({
        code: 2,
        stdout: "",
        stderr: expect.stringContaining('metadata.name: got "../x"'),
      });
    }
  });

  test("plan changes nothing, and apply does only once it is told yes", async () => {
    const eks = Object.assign(await eksStandIn(), { polls: 1 });
    const run = (args, input) => trimtab(["eks", ...args, "-f", EXAMPLE], eks.env, input).ended;
    expect((await run(["plan"])).stdout).toMatch(
      /^Update 1 .*standard +-> +tier-xl\n\nUpdate 2 .*12500 +-> +11000\n$/s,
    );
    for (const input of [undefined, "no\n"]) expect([(await run(["apply"], input)).code, eks.sent]).toEqual([1, []]);
    const { code, stdout, stderr } = await run(["apply", "-o", "json"], "yes\r\n");
    expect([code, JSON.parse(stdout).updateIds, JSON.parse(stdout).updates.map(({ request }) => request)]).toEqual([
      0,
      ["u1", "u2"],
      eks.sent,
    ]);
    expect(stderr).toMatch(/update u1 has begun.*update u2 has succeeded\n$/s);
    expect(await run(["apply", "--yes"])).toMatchObject({
      code: 0,
      stdout: "Cluster prod is already as the file has it.\n",
    });
  });

  test("check --live takes its credentials from a profile, and checks a cluster that is still to be made", async () => {
    const { AWS_ACCESS_KEY_ID: _id, AWS_SECRET_ACCESS_KEY: _key, ...env } = (await eksStandIn()).env;
    const path = folderWith({
      config: "[profile ops]\nregion = us-west-2\naws_access_key_id = made-up\naws_secret_access_key = made-up",
      c: "apiVersion: eksctl.io/v1alpha5\nkind: ClusterConfig\nmetadata: { name: new }\ncontrolPlaneScalingConfig: { tier: tier-16xl }",
    });
    const { code, stdout, stderr } = await trimtab(["eks", "check", "--live", "--profile=ops", "-f", path("c")], {
      ...env,
      AWS_CONFIG_FILE: path("config"),
    }).ended;
    expect([code, stdout, stderr]).toEqual([
      0,
      expect.stringContaining("live limits of tier tier-16xl"),
      expect.stringMatching(/^There is no cluster new yet.*\n$/),
    ]);
  });
});

describe("eks, offline", () => {
  const eks = (...args) => trimtab(["eks", ...args], { AWS_EC2_METADATA_DISABLED: "true" }).ended;
  const head =
    "apiVersion: eksctl.io/v1alpha5\nkind: ClusterConfig\nmetadata: { name: a }\nkubeControllerManagerConfig:\n";
  const threshold = "podGCControllerConfig: { terminatedPodGCThreshold: 11000 }\n";
  const template = (version) =>
    `{"Id": 123456789012345678901, "Resources": {"C": {"Type": "AWS::EKS::Cluster", "Properties": {"Version": ${version}, "ControlPlaneScalingConfig": {"Tier": {"Ref": "T"}}}}}}`;
  const files = {
    good: `${head}  ${threshold}`,
    flat: head + threshold,
    new: template("1.40"),
    old: template('"1.29"'),
  };

  test("a block that has lost its indent is a fault", async () => {
    expect(await eks("check", "-f", folderWith(files)("flat"))).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("it belongs under kubeControllerManagerConfig"),
    });
  });

  test("a template whose tier is a parameter gets the value, keeps its numbers, and has its version checked", async () => {
    const path = folderWith(files);
    const { stdout } = await eks("template", "-f", path("good"), "--into", path("new"));
    expect(stdout).toMatch(/123456789012345678901,.*"Version": 1\.40,.*Threshold": 11000/s);
    expect((await eks("template", "-f", path("good"), "--into", path("old"))).code).toBe(2);
  });
});
