import type { ChildProcess } from "node:child_process";
import { once } from "node:events";
import type { Readable, Writable } from "node:stream";
import { finished } from "node:stream/promises";
import { setTimeout as realDelay } from "node:timers/promises";
import { type Clock, type Logger, messageOf } from "../../index.ts";
import { InvalidInputError, type Terminal, type Usage } from "../provider.ts";
import type { Exit } from "../reports.ts";
import { exitCodeOf, type Launch, type Launched, launch } from "./launch.ts";
import { LogFile } from "./log-file.ts";
import { residentBytesOf } from "./proc.ts";
import { MARK, ProcessTree, type SessionLeader, send } from "./process-tree.ts";

/** How long to wait for the last output, since a process that was not found may hold the pipes open for ever. */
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

/** One run of a container: its first process, every process that this one starts, and their output. */
export class ContainerRun {
  /** Resolves when no process is left, and all the output is stored. Never rejects. */
  readonly ended: Promise<Exit>;
  logFile: LogFile | undefined;
  leader: SessionLeader | undefined;
  readonly #setup: RunSetup;
  readonly #tree: ProcessTree;
  readonly #attached = new Set<Terminal>();
  #child: ChildProcess | undefined;
  #isOver = false;

  constructor(setup: RunSetup, onStart: () => void) {
    const { clock } = setup;
    const startedAt = clock.now();
    this.#setup = setup;
    this.#tree = new ProcessTree(setup.mark, setup.launch.user.uid);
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
    await (name === "SIGKILL" ? this.#tree.kill() : this.#tree.signal(name));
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
    // Listing the members forgets the command's session, unless the command left something running there.
    await this.#tree.members();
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
    const members = await this.#tree.members();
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
    await this.#tree.kill();
    await Promise.race([drained, realDelay(TIME_TO_DRAIN, undefined, { ref: false })]);
    for (const stream of [child.stdin, ...outputs]) stream?.destroy();
    return exitCode;
  }

  async #launch(changes: Partial<Launch>): Promise<Launched & { leader: SessionLeader }> {
    const { launch: usual, mark } = this.#setup;
    const launched = await launch({ ...usual, ...changes, env: { ...usual.env, [MARK]: mark } });
    return { ...launched, leader: this.#tree.add(launched.child.pid as number) };
  }
}

/**
 * Copies output, and gives a function to call once the writer has exited, which waits for the rest. A process left in
 * the background may hold the pipe open, so that wait is cut short, but never while the reader is what is slow.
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
      isDone = await Promise.race([ended, realDelay(TIME_TO_DRAIN, false, { ref: false })]);
      isDone ||= !to?.writableNeedDrain;
    }
    from.unpipe().resume();
  };
}
