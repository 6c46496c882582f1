import { fork } from "node:child_process";
import { once } from "node:events";
import { fileURLToPath } from "node:url";
import type { Running } from "./contenders.ts";

/** A script in a process of its own, which says when it is ready and then answers each question in turn. */
export interface Child extends Running {
  ready: Promise<unknown>;
  ask<Answer>(question: string | object): Promise<Answer>;
}

export function startChild(node: string, script: string, kubeconfig: string, args: string[] = []): Child {
  const child = fork(fileURLToPath(new URL(script, import.meta.url)), args, {
    execPath: node,
    // No loader or options from the benchmark's own process.
    execArgv: [],
    env: { KUBECONFIG: kubeconfig },
    stdio: ["ignore", "ignore", "inherit", "ipc"],
  });
  const ended = once(child, "exit");
  const next = async <Answer>(): Promise<Answer> => {
    const reply = once(child, "message", { signal: AbortSignal.timeout(300_000) });
    const [answer] = await Promise.race([reply, ended.then(() => Promise.reject(new Error(`${script} ended`)))]);
    return answer;
  };
  return {
    pid: child.pid as number,
    ready: next(),
    ask(question) {
      child.send(question);
      return next();
    },
    stop: () => Promise.all([ended, child.kill("SIGKILL")]),
  };
}
