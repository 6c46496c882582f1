import { access, constants, writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import { InputError, messageOf } from "../../api/errors.ts";
import { formatSpan } from "../../charts/chart.ts";
import { formatBounds, formatMeasure, measure, worthShowing } from "../../rehearsal/measures.ts";
import { type Rehearsal, type RehearseOptions, rehearse } from "../../rehearsal/rehearse.ts";
import { renderReport } from "../../rehearsal/report.ts";
import { scenarioShape } from "../../rehearsal/scenario.ts";
import { caveatsOf, hasExpectations, sceneOf, verdictOf } from "../../rehearsal/summary.ts";
import { asksForHelp } from "../command.ts";
import { printResult, printSchema, table } from "../output.ts";
import { readRequest, USAGE } from "./request.ts";

export async function main(args: string[]): Promise<void> {
  if (asksForHelp(args)) return console.log(USAGE);
  if (args.join() === "--schema") return printSchema("A Trimtab scenario", scenarioShape);
  const { scenario, runs, seed, report, output, isSweep } = await readRequest(args);
  const cannotWrite = (error: unknown): never => {
    throw new InputError(`cannot write the report ${report}: ${messageOf(error)}`);
  };
  if (report && !/\.html?$/i.test(report)) cannotWrite("its name must end in .html");
  if (report) await access(dirname(report), constants.W_OK).catch(cannotWrite);

  const rehearsal = await rehearse(scenario, { runs, seed, onProgress: progressOf(runs.length) }).finally(
    clearProgress,
  );
  printResult(output, rehearsal, summaryOf(rehearsal));
  if (report) await writeFile(report, renderReport(rehearsal)).catch(cannotWrite);
  if (report) console.error(`The report is in ${report}`);
  const misses = rehearsal.runs.map(({ missed }) => missed.length > 0);
  if (isSweep ? misses.every(Boolean) : misses.some(Boolean)) process.exitCode = 1;
}

/** Shows progress as one changing line on a terminal, and elsewhere as a line for each run. */
function progressOf(count: number): RehearseOptions["onProgress"] {
  let shown = "";
  return ({ run, share }) => {
    const line = `Run ${run + 1} of ${count}${process.stderr.isTTY ? `: ${Math.floor(share * 100)}%` : ""}`;
    if (line === shown) return;
    shown = line;
    clearProgress();
    process.stderr.write(process.stderr.isTTY ? line : `${line}\n`);
  };
}

function clearProgress(): void {
  if (process.stderr.isTTY) process.stderr.write("\r\x1b[K");
}

function summaryOf(rehearsal: Rehearsal): string {
  const { name, events, runs, expect } = rehearsal;
  const rows = worthShowing(runs, expect).map((it) => [
    measure(it).label,
    ...runs.map(({ measures, missed }) => `${formatMeasure(it, measures[it])}${missed.includes(it) ? " MISSED" : ""}`),
    formatBounds(it, expect[it]),
  ]);
  const header = ["", ...runs.map((run) => run.name), hasExpectations(rehearsal) ? "Expected" : ""];
  const lines = (texts: string[]): string => table(texts.map((text) => [text]));
  return [
    [lines([`${name}: ${sceneOf(rehearsal)}`]), table(events.map(({ at, text }) => [`  ${formatSpan(at)}`, text]))]
      .join("\n")
      .trimEnd(),
    table([header, ...rows]),
    lines([...caveatsOf(rehearsal), verdictOf(rehearsal)]),
  ].join("\n\n");
}
