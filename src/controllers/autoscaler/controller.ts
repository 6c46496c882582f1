import {
  ConflictError,
  type Controller,
  changed,
  defineKind,
  type ExclusiveJob,
  ForbiddenError,
  HorizontalPodAutoscaler,
  InvalidSpecError,
  type Kind,
  type Manager,
  messageOf,
  NotFoundError,
  type ObjectContext,
  type Outcome,
  tuningOf,
  type View,
} from "../../index.ts";
import { KcmLease } from "../rivals/index.ts";
import { Discovery } from "./discovery.ts";
import { History } from "./history.ts";
import { instrumentsOn, type Result } from "./instruments.ts";
import { repliesAtOnce, WRITES_AT_ONCE } from "./limits.ts";
import { ScaledPod } from "./pods.ts";
import { Report } from "./report.ts";
import { Autoscaler, isHpa, readSpec, type Scaler } from "./resource.ts";
import { lookForRivals } from "./rivals.ts";
import { wasScaledToZero, wasScaledToZeroBeside } from "./scaled-to-zero.ts";
import { INTERMEDIATE_OWNERS, Selection } from "./selection.ts";
import { type AutoscalerSettings, NAME, needsWhole } from "./settings.ts";
import { Shares } from "./shares.ts";
import { Postponed, type Shared, Stop, Sync } from "./sync.ts";
import { targetKeyOf } from "./target.ts";
import { TimeSlicer } from "./time-slicer.ts";
import { Workers } from "./workers.ts";

/** An Autoscaler has every field of an HPA, so the same code reads both. */
const OwnKind = Autoscaler as unknown as Kind<Scaler>;

const anyIn = (group: string): View => defineKind({ apiVersion: `${group}/*`, kind: "*", plural: "*" });
const PodMetrics = defineKind({ apiVersion: "metrics.k8s.io/v1beta1", kind: "PodMetrics", plural: "pods" });

/** An HPA has no generation, so an edit is found by comparing the fields. */
const edited = changed(({ metadata, spec }: Scaler) => [metadata.annotations, spec]);

/** Syncs each autoscaler of the chosen kinds at once, and then once in each period, whatever became of the last sync. */
export function autoscale(manager: Manager, given: AutoscalerSettings): (next: AutoscalerSettings) => void {
  // The settings are changed in place, so each part must read a value at the moment that it uses it.
  const settings = { ...given };
  const controllers: Controller[] = [];
  const { clock } = manager;
  const hpas = manager.watch(HorizontalPodAutoscaler);
  const hpasByTarget = hpas.index(targetKeyOf);
  const selection = new Selection(manager.watch(ScaledPod));
  /** Each autoscaler's history, by its UID. */
  const histories = new Map<string, { targetUid: string; history: History }>();
  const writes = new Shares(() => WRITES_AT_ONCE);
  const rivals = settings.kinds.includes("HorizontalPodAutoscaler") ? lookForRivals(manager) : undefined;
  const shared: Shared = {
    settings,
    selection,
    discovery: new Discovery(manager.client.with({ flow: NAME })),
    instruments: instrumentsOn(manager),
    slicer: new TimeSlicer(clock),
    replies: new Shares(() => repliesAtOnce(settings.queue.workers)),
    hpaOver: (scaler) => hpasByTarget.iterate(targetKeyOf(scaler)).next().value,
    waitForRival: (scaler) => (rivals && isHpa(scaler) ? rivals.waitBeforeActing(scaler.metadata.uid) : 0),
    isCurrent(scaler) {
      const now = manager.watch(isHpa(scaler) ? HorizontalPodAutoscaler : OwnKind).get(scaler);
      return now?.metadata.uid === scaler.metadata.uid && !now.metadata.deletionTimestamp && !edited(now, scaler);
    },
    historyOf({ metadata: { uid } }, target) {
      const known = histories.get(uid);
      const history = known?.targetUid === target.uid ? known.history : new History(target.current, clock.elapsed());
      histories.set(uid, { targetUid: target.uid, history });
      return history;
    },
  };

  function forget({ metadata: { uid } }: Scaler): void {
    selection.release(uid);
    histories.delete(uid);
  }

  function standBack(scaler: Scaler, report: Report, reason: string, message: string): Stop {
    forget(scaler);
    report.dropMetrics();
    report.set("ScalingActive", false, reason, message);
    report.warn(reason, message);
    return new Stop(message, "spec");
  }

  async function sync(scaler: Scaler, context: ObjectContext<Scaler>, report: Report): Promise<Result> {
    const hpa = isHpa(scaler) ? undefined : shared.hpaOver(scaler);
    const isScaledToZero = hpa ? wasScaledToZeroBeside(scaler, hpa) : wasScaledToZero(scaler);
    if (isScaledToZero !== undefined) report.setScaledToZero(isScaledToZero);
    if (hpa) {
      const message = `HorizontalPodAutoscaler ${hpa.metadata.name} names the same target, and has the say`;
      throw standBack(scaler, report, "TargetHasHPA", message);
    }
    try {
      const spec = await shared.slicer.run(scaler.metadata.namespace ?? "", () => readSpec(scaler));
      return await new Sync(scaler, spec, context, report, shared).run();
    } catch (error) {
      throw error instanceof InvalidSpecError ? standBack(scaler, report, "InvalidSpec", error.message) : error;
    }
  }

  async function reconcile(scaler: Scaler, context: ObjectContext<Scaler>): Promise<Outcome> {
    if (scaler.metadata.deletionTimestamp) return forget(scaler);
    const began = clock.elapsed();
    const report = new Report(scaler, context, { slicer: shared.slicer, writes });
    const ending = await sync(scaler, context, report).catch((error) =>
      error instanceof Stop || error instanceof Postponed ? error : Promise.reject(error),
    );
    await report.write().catch((error) => {
      if (error instanceof NotFoundError) return;
      if (!(error instanceof ConflictError)) report.warn("FailedUpdateStatus", messageOf(error));
      throw error;
    });
    if (ending instanceof Postponed) return { requeueAfter: ending.wait };
    const result: Result = ending instanceof Stop ? { action: "none", error: ending.fault } : ending;
    const took = clock.elapsed() - began;
    shared.instruments.reconciled(result, took);
    // The runtime shows a missing right in the log and in readiness.
    if (ending instanceof Stop && ending.cause instanceof ForbiddenError) throw ending.cause;
    // A rescale must be a whole period old by the next sync. Otherwise a policy whose period is that long would block
    // every second rescale.
    return { requeueAfter: Math.max(0, periodOf(scaler) - (result.action === "none" ? took : 0)) };
  }

  function periodOf(scaler: Scaler | undefined): number {
    try {
      return (scaler && readSpec(scaler).syncPeriod) ?? settings.syncPeriod;
    } catch {
      return settings.syncPeriod;
    }
  }

  function builderFor(kind: Kind<Scaler>, job: ExclusiveJob) {
    const scalers = manager.watch(kind);
    scalers.onDelete(forget);
    const builder = manager
      .controller(kind, {
        name: job.name,
        job,
        needsWhole,
        ...tuningOf(settings.queue),
        when: edited,
        resync: 0,
        retryPolicy: ({ key }) => ({ after: periodOf(scalers.get(key)) }),
      })
      .reads(ScaledPod)
      .needs(kind, ["patch"], "status")
      .mayNeed(anyIn("*"), ["get", "update"], "scale")
      .mayNeed(PodMetrics, ["list"])
      .mayNeed(anyIn("custom.metrics.k8s.io"), ["get"])
      // The server takes a request for a metric named "status" or "finalize" to be a get.
      .mayNeed(anyIn("external.metrics.k8s.io"), ["get", "list"]);
    for (const view of INTERMEDIATE_OWNERS.values()) builder.mayNeed(view, ["list", "watch"]);
    return builder;
  }

  function serve(kind: Kind<Scaler>, builder: ReturnType<typeof builderFor>): void {
    const scalers = manager.watch(kind);
    const workers = new Workers(
      scalers,
      () => settings.queue.workers,
      (key) => controller.enqueue(key),
    );
    /**
     * Releases the claim of an autoscaler that is gone or stands back. A sync that was under way at that moment may
     * have claimed its pods again.
     */
    const tidy = (scaler: Scaler): void => {
      const isGone = scalers.get(scaler)?.metadata.uid !== scaler.metadata.uid;
      if (isGone || (!isHpa(scaler) && shared.hpaOver(scaler))) forget(scaler);
    };
    const controller: Controller = builder.reconcile((scaler, context) =>
      workers.run(scaler, () => reconcile(scaler, context).finally(() => tidy(scaler))),
    );
    controllers.push(controller);
  }

  if (rivals) {
    // What was proposed and scaled before a rival did the job says nothing of the present.
    rivals.job.observe(() => hpas.list().forEach(forget));
    serve(HorizontalPodAutoscaler, builderFor(HorizontalPodAutoscaler, rivals.job).reads(KcmLease));
  }
  if (settings.kinds.includes("Autoscaler")) {
    const own = manager.watch(OwnKind);
    const byTarget = own.index(targetKeyOf);
    /** Of several HPAs with one target only the first counts, or the work would be HPAs times Autoscalers. */
    const sharing = (hpa: Scaler): Scaler[] => {
      if (!own.isLive || !byTarget.has(targetKeyOf(hpa))) return [];
      const isFirst = (shared.hpaOver(hpa) ?? hpa).metadata.uid === hpa.metadata.uid;
      return isFirst ? byTarget.get(targetKeyOf(hpa)) : [];
    };
    // The Autoscalers' claims are released at once, so that the HPA's first sync finds no other claim on its pods.
    hpas.onChange(({ type, object }) => type !== "deleted" && sharing(object).forEach(forget));
    const when = changed((hpa: Scaler) => [targetKeyOf(hpa), wasScaledToZero(hpa)]);
    const job = manager.exclusiveJob(`${NAME}/autoscalers`);
    serve(OwnKind, builderFor(OwnKind, job).watches(HorizontalPodAutoscaler, sharing, { when }));
  }

  return (next) => {
    const isSooner = next.syncPeriod < settings.syncPeriod;
    Object.assign(settings, next);
    for (const controller of controllers) {
      controller.configure(next.queue);
      if (isSooner) controller.resync();
    }
  };
}
