import type { ChildProcess } from "node:child_process";
import { once } from "node:events";
import type { Readable, Writable } from "node:stream";
import { finished } from "node:stream/promises";
import { setTimeout as waitForKernel } from "node:timers/promises";
import { type Clock, type Logger, messageOf } from "../../index.ts";
import { InvalidInputError, type Terminal, type Usage } from "../provider.ts";
import type { Exit } from "../reports.ts";
import { Family, type Leader, MARK, send } from "./family.ts";
import { exitCodeOf, type Launch, type Launched, launch } from "./launch.ts";
import { LogFile } from "./log-file.ts";
import { residentBytesOf } from "./proc.ts";

/** A process that we could not find may hold the pipes open for ever. */
const TIME_TO_DRAIN = 2000;
const COULD_NOT_START = 128;
/** Attached readers that fall this far behind between them lose output, and do not hold the container up. */
const LARGEST_BACKLOG = 8 * 1024 * 1024;

export interface RunSetup {
  launch: Launch;
  mark: string;
  logPath: string;
  logCap: number;
  closesStdinOnce: boolean;
  clock: Clock;
  log: Logger;
}

/** One run of a container: its first process, all that this starts, and their output. */
export class ContainerRun {
  /** Resolves when no process is left, and all the output is stored. Never rejects. */
  readonly ended: Promise<Exit>;
  logFile: LogFile | undefined;
  leader: Leader | undefined;
  readonly #setup: RunSetup;
  readonly #family: Family;
  readonly #attached = new Set<Terminal>();
  #child: ChildProcess | undefined;
  #isOver = false;

  constructor(setup: RunSetup, onStart: () => void) {
    const { clock } = setup;
    const startedAt = clock.now();
    this.#setup = setup;
    this.#family = new Family(setup.mark, setup.launch.user.uid);
    this.ended = this.#run(onStart)
      .then(
        (exitCode): Exit => ({ exitCode }),
        (error): Exit => ({ exitCode: COULD_NOT_START, reason: "StartError", message: messageOf(error) }),
      )
      .then((exit) => {
        this.#isOver = true;
        this.logFile?.close();
        this.logFile = undefined;
        return { ...exit, startedAt, finishedAt: clock.now() };
      });
  }

  async signal(name: NodeJS.Signals): Promise<void> {
    await (name === "SIGKILL" ? this.#family.kill() : this.#family.signal(name));
  }

  async exec(command: string[], { stdin, stdout, stderr, tty, signal }: Terminal): Promise<number> {
    if (tty) throw new InvalidInputError("a process node has no terminals: leave out -t");
    if (this.#isOver) throw new InvalidInputError("the container is not running");
    const { child, ...from } = await this.#launch({ command, hasStdin: !!stdin });
    const kill = (): void => {
      if (child.exitCode === null && child.signalCode === null) send(-(child.pid as number), "SIGKILL");
      for (const output of [from.stdout, from.stderr]) output.destroy();
    };
    signal.addEventListener("abort", kill);
    if (signal.aborted || this.#isOver) kill();
    if (child.stdin) stdin?.pipe(child.stdin);
    const copies = [copy(from.stdout, stdout), copy(from.stderr, stderr)];
    const exitCode = await exitCodeOf(child);
    // This forgets its session, unless it left something running there.
    await this.#family.members();
    await Promise.all(copies.map((drain) => drain()));
    signal.removeEventListener("abort", kill);
    return exitCode;
  }

  async attach(terminal: Terminal): Promise<void> {
    const { stdin, tty, signal } = terminal;
    const input = this.#child?.stdin;
    if (tty) throw new InvalidInputError("a process node has no terminals: leave out -t");
    if (input) stdin?.pipe(input, { end: this.#setup.closesStdinOnce });
    else stdin?.resume();
    this.#attached.add(terminal);
    await Promise.race([this.ended, signal.aborted || once(signal, "abort")]);
    this.#attached.delete(terminal);
    if (input) stdin?.unpipe(input);
    if (stdin && this.#setup.closesStdinOnce) input?.end();
  }

  async usage(): Promise<Usage> {
    const members = await this.#family.members();
    return {
      cpuSeconds: members.reduce((sum, { cpuSeconds }) => sum + cpuSeconds, 0),
      memoryBytes: members.reduce((sum, { pid }) => sum + residentBytesOf(pid), 0),
    };
  }

  async #run(onStart: () => void): Promise<number> {
    const { logPath, logCap, clock, log } = this.#setup;
    const logFile = new LogFile(logPath, logCap, (error) =>
      log.warn(
        { file: logPath, error: messageOf(error) },
        "could not write to a container's log, so some of its output was lost",
      ),
    );
    this.logFile = logFile;
    const { child, leader, ...from } = await this.#launch({});
    const outputs = (["stdout", "stderr"] as const).map((name) =>
      from[name].on("data", (data: Buffer) => {
        logFile.append(clock.now(), data);
        for (const { [name]: reader } of this.#attached) {
          if (reader && reader.writableLength < LARGEST_BACKLOG / this.#attached.size) reader.write(data);
        }
      }),
    );
    const drained = Promise.allSettled(outputs.map((output) => finished(output)));
    this.#child = child;
    this.leader = leader;
    onStart();
    const exitCode = await exitCodeOf(child);
    this.#isOver = true;
    await this.#family.kill();
    await Promise.race([drained, waitForKernel(TIME_TO_DRAIN, undefined, { ref: false })]);
    for (const stream of [child.stdin, ...outputs]) stream?.destroy();
    return exitCode;
  }

  async #launch(changes: Partial<Launch>): Promise<Launched & { leader: Leader }> {
    const { launch: usual, mark } = this.#setup;
    const launched = await launch({ ...usual, ...changes, env: { ...usual.env, [MARK]: mark } });
    return { ...launched, leader: this.#family.add(launched.child.pid as number) };
  }
}

/**
 * Gives a function to call once the writer has exited, which waits for the rest. A process left in the background
 * may hold the pipe open, so that wait is cut short, but never while the reader is the slow one.
 */
function copy(from: Readable, to: Writable | undefined): () => Promise<void> {
  const ended = finished(to ? from : from.resume()).then(
    () => true,
    () => true,
  );
  if (to) from.pipe(to, { end: false });
  return async () => {
    let isDone = false;
    while (!isDone) {
      isDone = await Promise.race([ended, waitForKernel(TIME_TO_DRAIN, false, { ref: false })]);
      isDone ||= !to?.writableNeedDrain;
    }
    from.unpipe().resume();
  };
}
