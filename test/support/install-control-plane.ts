import { execFileSync } from "node:child_process";
import { fileURLToPath } from "node:url";
import { CONTROL_PLANE_PACKAGES, findBinary, requireBinary } from "../../src/testing/binaries.ts";

const NEEDED = ["etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubectl"];
const PREFIX = fileURLToPath(new URL("../../.cache/control-plane", import.meta.url));

/** Uses the binaries that are there. Otherwise installs them under .cache, or fails saying how to get them. */
export default function installControlPlane(): void {
  if (NEEDED.every(findBinary)) return;
  if (!process.env.KUBEBUILDER_ASSETS) {
    process.env.KUBEBUILDER_ASSETS = `${PREFIX}/bin`;
    const micromamba = findBinary("micromamba");
    if (micromamba && !NEEDED.every(findBinary)) {
      console.error(`Installing ${CONTROL_PLANE_PACKAGES.join(", ")} from conda-forge into ${PREFIX}`);
      const args = ["create", "-y", "-q", "-p", PREFIX, "--override-channels", "-c", "conda-forge"];
      execFileSync(micromamba, [...args, ...CONTROL_PLANE_PACKAGES], { stdio: "inherit" });
    }
  }
  for (const name of NEEDED) requireBinary(name);
}
