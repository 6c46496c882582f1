import { execFileSync } from "node:child_process";
import { fileURLToPath } from "node:url";
import { CONTROL_PLANE_PACKAGES, findBinary, requireBinary } from "../../src/testing/binaries.ts";

const NEEDED = ["etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubectl", "helm", "prometheus"];
const PACKAGES = [...CONTROL_PLANE_PACKAGES, "kubernetes-helm", "prometheus"];
const PREFIX = fileURLToPath(new URL("../../.cache/control-plane", import.meta.url));

export function installFromCondaForge(packages: readonly string[], prefix: string): void {
  console.error(`Installing ${packages.join(", ")} from conda-forge into ${prefix}`);
  const args = ["create", "-y", "-q", "-p", prefix, "--override-channels", "-c", "conda-forge"];
  execFileSync("micromamba", [...args, ...packages], { stdio: "inherit" });
}

/** Uses the binaries that are there. Otherwise installs them under .cache, or fails saying how to get them. */
export default function installControlPlane(): void {
  if (NEEDED.every(findBinary)) return;
  if (!process.env.KUBEBUILDER_ASSETS) {
    process.env.KUBEBUILDER_ASSETS = `${PREFIX}/bin`;
    if (findBinary("micromamba") && !NEEDED.every(findBinary)) installFromCondaForge(PACKAGES, PREFIX);
  }
  for (const name of NEEDED) requireBinary(name);
}
