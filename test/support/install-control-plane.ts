import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { CONTROL_PLANE_PACKAGES, findBinary, requireBinary } from "../../src/testing/binaries.ts";
import { debianMirror, unpackFromDebian } from "./debian.ts";

const NEEDED = ["etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubectl", "helm", "prometheus"];
const PACKAGES = [...CONTROL_PLANE_PACKAGES, "kubernetes-helm", "prometheus"];
const CACHE = fileURLToPath(new URL("../../.cache", import.meta.url));
const PREFIX = `${CACHE}/control-plane`;

export function installFromCondaForge(packages: readonly string[], prefix: string): void {
  console.error(`Installing ${packages.join(", ")} from conda-forge into ${prefix}`);
  const args = ["create", "-y", "-q", "-p", prefix, "--override-channels", "-c", "conda-forge"];
  execFileSync("micromamba", [...args, ...packages], { stdio: "inherit" });
}

/** The folder that has this major version's node and npm, which are installed under .cache if need be. */
export function folderOfNode(major: number): string {
  const prefix = `${CACHE}/node-${major}`;
  if (!existsSync(`${prefix}/bin/node`)) installFromCondaForge([`nodejs=${major}`], prefix);
  return `${prefix}/bin`;
}

/** The folder that has this version's API server, controller manager and scheduler, installed likewise. */
export function folderOfKubernetes(version: string): string {
  const prefix = `${CACHE}/kubernetes-${version}`;
  if (!existsSync(`${prefix}/bin/kube-apiserver`)) installFromCondaForge([`kubernetes-server=${version}`], prefix);
  return `${prefix}/bin`;
}

/** The folder of an etcd on which the API server streams lists. conda-forge's is too old, so this one is Debian 13's. */
export function folderOfStreamingEtcd(): string {
  if (process.env.STREAMING_ETCD) return process.env.STREAMING_ETCD;
  const prefix = `${CACHE}/etcd-trixie`;
  if (!existsSync(`${prefix}/usr/bin/etcd`)) {
    const mirror = debianMirror();
    if (!mirror) throw new Error("this is not Debian: set STREAMING_ETCD to a folder that has etcd 3.5.13 or later");
    unpackFromDebian(mirror, "trixie", "etcd-server", prefix);
  }
  return `${prefix}/usr/bin`;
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
