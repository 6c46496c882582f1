import { controllerOf, formatTime, isConditionTrue, Job, type Manager, Pod } from "../../index.ts";
import { isActive, podFrom } from "./workload.ts";

/** This finalizer keeps a pod in the API until its Job has counted it. */
const TRACKING = "batch.kubernetes.io/job-tracking";
/** The real controller gathers a Job's pod changes for this long. */
const BATCH = "1s";

const JobPod = Pod.select({
  metadata: { labels: true, ownerReferences: true, creationTimestamp: true, finalizers: true },
  spec: { nodeName: true },
  status: { phase: true, conditions: { type: true, status: true, lastTransitionTime: true } },
});

/**
 * Runs one pod for each Job, and replaces the pod until one succeeds. The stand-in makes the same writes as the real
 * controller, because in a rehearsal the cap on requests sets the pace of Jobs.
 */
export function jobs(manager: Manager): void {
  const cachedJobs = manager.watch(Job);
  const pods = manager.watch(JobPod);
  const keyOfJob = (pod: typeof JobPod.types.seen): string | undefined =>
    pod.metadata.finalizers?.includes(TRACKING) ? `${pod.metadata.namespace}/${controllerOf(pod)?.name}` : undefined;
  const uncounted = pods.index(keyOfJob);

  const controller = manager
    .controller("job", { workers: 5 })
    .watches(Job, ({ metadata }) => `${metadata.namespace}/${metadata.name}`, { when: (_job, previous) => !previous })
    .reads(JobPod)
    .reconcile(async (key, { client, clock }) => {
      const [job, [pod]] = [cachedJobs.get(key), uncounted.get(key)];
      const release = (): Promise<unknown> | undefined =>
        pod && client.patch(JobPod, pod, { merge: { metadata: { finalizers: null } } });
      if (!job?.spec || isConditionTrue(job.status?.conditions, "Complete")) return void (await release());
      const { event } = controller.about(Job, job);
      const setStatus = (status: object): Promise<unknown> =>
        client.patch(Job, job, { merge: { status } }, { subresource: "status" });
      const now = formatTime(clock.now());
      if (!pod) {
        const metadata = { generateName: `${job.metadata.name}-`, finalizers: [TRACKING] };
        await client.create(JobPod, podFrom(job.spec.template, Job, job, metadata));
        event("Normal", "SuccessfulCreate", "Created its pod");
        await setStatus({ active: 1, startTime: job.status?.startTime ?? now });
      } else if (isActive(pod)) {
        const ready = Number(isConditionTrue(pod.status?.conditions, "Ready"));
        if (ready !== (job.status?.ready ?? 0)) await setStatus({ ready });
      } else {
        const outcome = pod.status?.phase === "Succeeded" ? "succeeded" : "failed";
        await setStatus({ uncountedTerminatedPods: { [outcome]: [pod.metadata.uid] } });
        await release();
        const conditions =
          outcome === "succeeded" ? [{ type: "Complete", status: "True", lastTransitionTime: now }] : [];
        const counts = {
          active: null,
          ready: 0,
          [outcome]: (job.status?.[outcome] ?? 0) + 1,
          uncountedTerminatedPods: null,
        };
        await setStatus({ ...counts, conditions });
        if (outcome === "succeeded") event("Normal", "Completed", "Job completed");
      }
    });

  pods.onChange(({ object, previous }) => {
    const key = keyOfJob(object) ?? (previous && keyOfJob(previous));
    if (key) controller.enqueue(key, { after: BATCH });
  });
}
