import { isFinished } from "../../index.ts";
import type { PodReport } from "../reports.ts";
import type { Loss, LostRuns } from "./endings.ts";
import type { Problem } from "./problem.ts";

/** What a provider has said about one pod, or what stands in for that where the provider has said nothing. */
export class ReportedStatus {
  #report: PodReport | undefined;
  #invalidReport: Problem | undefined;
  #lostRuns: LostRuns | undefined;
  #pushCount = 0;
  #needsPoll = false;

  get report(): PodReport | undefined {
    return this.#report;
  }

  get isFinished(): boolean {
    return isFinished(this.#report);
  }

  /** Why the provider's last report was not used. */
  get invalidReport(): Problem | undefined {
    return this.#invalidReport;
  }

  /** The runs that the provider no longer counts. It is set once the provider has lost a pod that may restart. */
  get lostRuns(): LostRuns | undefined {
    return this.#lostRuns;
  }

  /** How many reports the provider has pushed. A poll during which this number changed has an outdated answer. */
  get pushCount(): number {
    return this.#pushCount;
  }

  /** Whether even a provider that pushes must be polled: it has said that the pod is gone, or has yet to find the pod. */
  get needsPoll(): boolean {
    return this.#needsPoll;
  }

  countPush({ isGone }: { isGone: boolean }): void {
    this.#pushCount++;
    this.#needsPoll = isGone;
  }

  stopPolling(): void {
    this.#needsPoll = false;
  }

  accept(report: PodReport): void {
    this.#report = report;
    this.#invalidReport = undefined;
  }

  /** Records why a report was not used. The report before it stands. */
  reject(problem: Problem): void {
    this.#invalidReport = problem;
  }

  /** Drops a report that the API server will not store. Only a final phase is kept, since a finished pod stays so. */
  discard(): void {
    const report = this.#report;
    this.#report = report && isFinished(report) ? { phase: report.phase } : undefined;
  }

  /** The provider accepted the pod, and a poll that began at `pushCount` did not find it. */
  assumePending(pushCount: number): void {
    this.#report ??= { phase: "Pending" };
    this.#needsPoll = pushCount === this.#pushCount;
  }

  recordLoss({ report, lostRuns }: Loss): void {
    this.#report = report;
    this.#lostRuns = lostRuns;
  }

  /** The provider has removed the pod. `fallback` is used unless the provider reported how the pod finished. */
  recordRemoval(fallback: PodReport | undefined): void {
    if (!this.isFinished) this.#report = fallback;
  }
}
