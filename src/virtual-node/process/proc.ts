/** What Linux says about the host's processes. */
import { readdirSync, readFileSync } from "node:fs";
import { endianness } from "node:os";
import ipaddr from "ipaddr.js";

/** The kernel's interface fixes this rate, whatever the rate of its own timer. */
const TICKS_A_SECOND = 100;
const CLOSE_ON_EXEC = 0o2000000;
const SHORTAGES = ["EMFILE", "ENFILE", "ENOMEM"];

export interface Process {
  pid: number;
  session: number;
  /** When the process started, in ticks since the boot. */
  startTick: number;
  /** The CPU time of the process, and of the children that it has waited for. */
  cpuSeconds: number;
  isZombie: boolean;
}

/**
 * Gives no text for a process that has gone, or that the manager may not see. Throws if the manager is out of
 * descriptors or memory.
 */
function read(path: string): string {
  try {
    return readFileSync(path, "latin1");
  } catch (error) {
    if (SHORTAGES.includes((error as NodeJS.ErrnoException).code ?? "")) throw error;
    return "";
  }
}

let boot: string | undefined;

export function bootId(): string {
  boot ??= read("/proc/sys/kernel/random/boot_id").trim();
  return boot;
}

export function processOf(pid: number): Process | undefined {
  const stat = read(`/proc/${pid}/stat`);
  if (!stat) return undefined;
  // The fields follow the process's name, which can hold anything, brackets included.
  const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
  const ticks = fields.slice(11, 15).reduce((sum, it) => sum + Number(it), 0);
  return {
    pid,
    session: Number(fields[3]),
    startTick: Number(fields[19]),
    cpuSeconds: ticks / TICKS_A_SECOND,
    // A process whose first thread has ended shows as a zombie too, while its other threads run on.
    isZombie: fields[0] === "Z" && Number(fields[17]) <= 1,
  };
}

export function liveProcesses(): Process[] {
  const pids = readdirSync("/proc").filter((name) => /^\d+$/.test(name));
  return pids
    .flatMap((pid) => processOf(Number(pid)) ?? [])
    .filter(({ isZombie, session }) => !isZombie && session > 0);
}

export function variableOf(pid: number, name: string): string | undefined {
  const found = read(`/proc/${pid}/environ`).split("\0");
  return found.find((it) => it.startsWith(`${name}=`))?.slice(name.length + 1);
}

/** The process's real user, which a setuid program leaves as it was. */
export function userOf(pid: number): number | undefined {
  const [, uid] = /^Uid:\s*(\d+)/m.exec(read(`/proc/${pid}/status`)) ?? [];
  return uid === undefined ? undefined : Number(uid);
}

/**
 * The manager's descriptors past stderr that a child would inherit. Node opens no such descriptor, but the manager's
 * parent may have.
 */
export function inheritableDescriptors(): number[] {
  const isInheritable = (fd: number): boolean => {
    const [, flags] = /^flags:\s*(\d+)/m.exec(read(`/proc/self/fdinfo/${fd}`)) ?? [];
    return flags !== undefined && !(Number.parseInt(flags, 8) & CLOSE_ON_EXEC);
  };
  return readdirSync("/proc/self/fdinfo")
    .map(Number)
    .filter((fd) => fd > 2 && isInheritable(fd));
}

export function residentBytesOf(pid: number): number {
  return Number(/^VmRSS:\s*(\d+)/m.exec(read(`/proc/${pid}/status`))?.[1] ?? 0) * 1024;
}

/** Where to reach the user's listener on a TCP port, if they have one. */
export function listenerOf(uid: number, port: number): string | undefined {
  const rows = ["tcp", "tcp6"].flatMap((table) => read(`/proc/net/${table}`).split("\n"));
  const listeners = rows.flatMap((row) => {
    const [, local = "", , state, , , , owner] = row.trim().split(/\s+/);
    const [address = "", number = ""] = local.split(":");
    return state === "0A" && Number.parseInt(number, 16) === port ? { address, isOwn: Number(owner) === uid } : [];
  });
  // Someone else's listener on a narrower address would take the connection.
  if (!listeners[0] || !listeners.every(({ isOwn }) => isOwn)) return undefined;
  const bytes = Buffer.from(listeners[0].address, "hex");
  if (bytes.every((byte) => byte === 0)) return bytes.length === 4 ? "127.0.0.1" : "localhost";
  return ipaddr.fromByteArray([...(endianness() === "LE" ? bytes.swap32() : bytes)]).toString();
}
