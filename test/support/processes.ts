import { chmodSync, readdirSync, readFileSync } from "node:fs";
import { userInfo } from "node:os";
import { folderWith } from "./helpers.ts";

export const IS_ROOT = process.geteuid?.() === 0;
export const IS_LINUX = process.platform === "linux";

/** Pods run as nobody if the tests run as root, and otherwise as whoever runs them. */
export const POD_USER = IS_ROOT ? "nobody" : userInfo().username;

/** A folder that pods can pass through. */
export function openFolder() {
  const path = folderWith();
  chmodSync(path(), 0o711);
  return path;
}

export const shell = (script, more = {}) => ({ name: "main", image: "none", command: ["sh", "-c", script], ...more });

/** The live processes whose command line has this text. */
export function processesWith(text) {
  return readdirSync("/proc").filter((pid) => {
    try {
      return /^\d+$/.test(pid) && readFileSync(`/proc/${pid}/cmdline`, "utf8").replaceAll("\0", " ").includes(text);
    } catch {
      return false;
    }
  });
}

let sleeps = 0;

/** A command that no other process has. It ends by itself in time, should a test fail to end it. */
export const uniqueSleep = () => `sleep 600.${process.pid}0${++sleeps}0`;
