/** Serves exec and attach. */
import { finished } from "node:stream/promises";
import { messageOf } from "../../index.ts";
import { InvalidInputError, type Terminal } from "../provider.ts";
import type { Channel } from "./channel.ts";
import {
  CHANNEL_PROTOCOLS,
  isWebSocket,
  type Streaming,
  TIME_TO_OPEN,
  upgradeToSpdy,
  upgradeToWebSocket,
} from "./upgrade.ts";

/** The streams, in the order of their channel numbers on a WebSocket. */
const STREAMS = ["stdin", "stdout", "stderr", "error", "resize"] as const;
type Stream = (typeof STREAMS)[number];
type Channels = Partial<Record<Stream, Channel>>;

type Run = (terminal: Terminal) => Promise<number | undefined>;

interface Session {
  signal: AbortSignal;
  close(): void;
}

export function serveCommand(exchange: Streaming, run: Run): void {
  const isOn = (name: string): boolean => exchange.query.get(name) === "1";
  const asked = {
    stdin: isOn("input"),
    stdout: isOn("output"),
    stderr: isOn("error"),
    error: true,
    resize: isOn("tty"),
  };
  if (!asked.stdin && !asked.stdout && !asked.stderr) throw new InvalidInputError("ask for input, output or error");
  if (asked.resize && asked.stderr) throw new InvalidInputError("a tty has no separate error stream");
  const wanted = STREAMS.filter((name) => asked[name]);
  const channels: Channels = {};

  if (isWebSocket(exchange)) {
    upgradeToWebSocket(exchange, (session) => {
      for (const name of wanted) channels[name] = session.open(STREAMS.indexOf(name));
      // An empty message says that all is ready.
      (channels.stdout ?? channels.stderr ?? channels.error)?.write(Buffer.alloc(0));
      void runOn(session, channels, run);
    });
    return;
  }
  const session = upgradeToSpdy(exchange, CHANNEL_PROTOCOLS, (channel, headers) => {
    const name = wanted.find((it) => it === headers.get("streamtype") && !channels[it]);
    if (!name) return void channel.destroy();
    channels[name] = channel;
    if (!wanted.every((it) => channels[it])) return;
    deadline.cancel();
    void runOn(session, channels, run);
  });
  const deadline = exchange.clock.after(TIME_TO_OPEN, () => exchange.request.socket.destroy());
  session.signal.addEventListener("abort", () => deadline.cancel());
}

/** Runs the command, and sends its exit status on the error channel. Never rejects. */
async function runOn(session: Session, { stdin, stdout, stderr, error, resize }: Channels, run: Run): Promise<void> {
  const terminal = { stdin, stdout, stderr, tty: !!resize, resizes: sizesFrom(resize), signal: session.signal };
  const status = await run(terminal)
    .then(statusOfExit)
    .catch((fault) => ({ status: "Failure", reason: "InternalError", message: messageOf(fault), code: 500 }));
  const flush = (channel: Channel | undefined): unknown => channel && finished(channel.end(), { readable: false });
  // The output is flushed first, because some clients stop reading at the status.
  await Promise.allSettled([stdout, stderr].map(flush));
  error?.write(JSON.stringify({ metadata: {}, ...status }));
  await Promise.allSettled([error, stdin, resize].map(flush));
  session.close();
}

function statusOfExit(code: number | undefined): object {
  if (code === 0) return { status: "Success" };
  if (code === undefined || !Number.isInteger(code) || code < 0 || code > 255) {
    throw new TypeError(`the provider gave ${code} for an exit code`);
  }
  const details = { causes: [{ reason: "ExitCode", message: String(code) }] };
  return { status: "Failure", reason: "NonZeroExitCode", message: `the command exited with ${code}`, details };
}

/** The sizes are JSON objects, one after another, in chunks that may end anywhere. */
async function* sizesFrom(channel: Channel | undefined): Terminal["resizes"] {
  let text = "";
  try {
    for await (const chunk of channel ?? []) {
      const objects = (text + chunk).split(/(?<=\})/);
      text = objects.at(-1)?.endsWith("}") ? "" : (objects.pop() ?? "").slice(-100);
      for (const { Width, Height } of objects.map((it) => JSON.parse(it))) yield { width: +Width, height: +Height };
    }
  } catch {
    // The caller has left, or sent something else. Either way no more sizes come.
  }
}
