import { realpath, stat } from "node:fs/promises";
import { InputError, messageOf } from "../api/errors.ts";
import { changesFrom } from "../settings/changes.ts";
import { cutOf } from "../settings/cut-short.ts";
import { keyOfSetting } from "../settings/declare.ts";
import type { LoadedSettings } from "../settings/load.ts";
import type { Timer } from "../time/clock.ts";
import { formatDuration } from "../time/duration.ts";
import type { Manager } from "./manager.ts";
import type { ConfigStatus } from "./snapshot.ts";

/** Polling sees through a swapped symlink and a network mount, where the kernel's notices do not. */
const POLL_PERIOD = 250;
/** How long a file that has lost its last setting must stay so, to count as meant. */
const BENEFIT_OF_DOUBT = 30_000;

/**
 * Reads the config file again when it changes, and on SIGHUP, until the manager stops. `apply` gets the settings with
 * the new values of those declared `live`. A file with any fault changes nothing.
 */
export function followSettings<T>(manager: Manager, loaded: LoadedSettings<T>, apply: (settings: T) => void): void {
  const fromFlags = loaded.entries.flatMap(({ info, flag }) => (flag ? [[keyOfSetting(info), flag]] : []));
  manager.config = { file: loaded.file, fromFlags: Object.fromEntries(fromFlags), needRestart: [] };
  if (loaded.file !== undefined) new Follower(manager, manager.config, loaded, apply).start();
}

class Follower<T> {
  readonly #manager: Manager;
  readonly #status: ConfigStatus;
  readonly #apply: (settings: T) => void;
  readonly #count: (result: "success" | "failure") => void;
  #good: LoadedSettings<T>;
  #values: T;
  /** Where its path led when it was last read. */
  #target: string | undefined;
  /** The file as it last looked, and when it is to be read. */
  #seen = { signature: "", since: 0, readAt: Infinity };
  #isForced = false;
  #timer: Timer | undefined;
  #hasStopped = false;

  constructor(manager: Manager, status: ConfigStatus, loaded: LoadedSettings<T>, apply: (settings: T) => void) {
    const { metrics } = manager;
    const reloads = metrics.counter("trimtab_config_reloads_total", "Reads of a changed config file.", ["result"]);
    metrics.gauge("trimtab_config_last_reload_successful", "0 while the config file is refused.", [], () => [
      [{}, Number(!status.fault)],
    ]);
    metrics.gauge("trimtab_config_awaiting_restart", "Changed settings that need a restart.", [], () => [
      [{}, status.needRestart.length],
    ]);
    for (const result of ["success", "failure"]) reloads.inc({ result }, 0);
    this.#manager = manager;
    this.#status = status;
    this.#apply = apply;
    this.#count = (result) => reloads.inc({ result });
    this.#good = loaded;
    this.#values = loaded.values;
  }

  start(): void {
    const force = (): void => {
      this.#isForced = true;
    };
    const stop = (): void => {
      this.#hasStopped = true;
      this.#timer?.cancel();
      process.off("SIGHUP", force);
    };
    process.on("SIGHUP", force);
    this.#manager.stopped().then(stop, stop);
    void this.#poll();
  }

  /** A file is read once it has looked the same twice, so that a write under way is left to finish. */
  async #poll(): Promise<void> {
    const { clock } = this.#manager;
    const found = await stat(this.#status.file as string).catch(() => undefined);
    const signature = String([found?.ino, found?.size, found?.mtimeMs, found?.ctimeMs]);
    const now = clock.elapsed();
    const target = await realpath(this.#status.file as string).catch(() => undefined);
    this.#target ??= target;
    if (signature !== this.#seen.signature) this.#seen = { signature, since: now, readAt: now };
    else if (this.#isForced || now >= this.#seen.readAt) await this.#read(target);
    if (!this.#hasStopped) this.#timer = clock.after(POLL_PERIOD, () => void this.#poll());
  }

  async #read(target: string | undefined): Promise<void> {
    const { log } = this.#manager;
    const { file } = this.#status;
    const wasForced = this.#isForced;
    // A symlink is swapped to a file that is whole. A new inode proves nothing: editors create a file and then fill it.
    const wasSwapped = target !== this.#target;
    this.#isForced = false;
    this.#target = target ?? this.#target;
    this.#seen.readAt = Infinity;
    try {
      const next = await this.#good.reload();
      if (next.source.text === this.#good.source.text && !wasForced && !this.#status.fault) return;
      if (next.source.value === undefined && this.#good.source.value !== undefined) {
        throw new InputError(`${file} is empty. To go back to every default, write {}`);
      }
      if (!wasForced && !wasSwapped) this.#doubt(next);
      if (!this.#hasStopped) this.#accept(next);
    } catch (error) {
      this.#status.fault = messageOf(error);
      this.#count("failure");
      log.error({ file, error: this.#status.fault }, "the config file was not reloaded, and the last good one stays");
    }
  }

  #doubt(next: LoadedSettings<T>): void {
    const cut = cutOf(this.#good.source, next.source);
    const trustedAt = this.#seen.since + BENEFIT_OF_DOUBT;
    const { file } = this.#status;
    if (cut === "mid-line")
      throw new InputError(`${file} may be half written. If it is whole, end it with a newline, or send SIGHUP`);
    if (!cut || this.#manager.clock.elapsed() >= trustedAt) return;
    this.#seen.readAt = trustedAt;
    throw new InputError(
      `${file} has lost its last setting, and may be half written. It is used if it stays so for ${formatDuration(BENEFIT_OF_DOUBT)}, or on SIGHUP`,
    );
  }

  #accept(next: LoadedSettings<T>): void {
    const { log } = this.#manager;
    const { values, applied, needRestart } = changesFrom(this.#values, next);
    const overridden = next.entries.filter(
      ({ flag, inFile }, at) => flag && JSON.stringify(inFile) !== JSON.stringify(this.#good.entries[at]?.inFile),
    );
    if (applied.length > 0) this.#apply(values);
    [this.#good, this.#values] = [next, values];
    Object.assign(this.#status, { fault: undefined, needRestart });
    this.#count("success");
    log.info({ file: next.file, changed: applied }, "the config file was reloaded");
    if (needRestart.length > 0) log.warn({ settings: needRestart }, "these changes take effect only after a restart");
    for (const { info, flag } of overridden)
      log.warn({ setting: keyOfSetting(info), flag }, "this change has no effect, since a flag wins over the file");
  }
}
