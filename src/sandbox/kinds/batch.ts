import { isConditionTrue } from "../../api/conditions.ts";
import { CronJob, Job } from "../../api/kinds.ts";
import { required } from "../refusal.ts";
import { checkNotNegative, checkUnchanged } from "./checks.ts";
import type { Rules } from "./rules.ts";
import { checkTemplate, defaultTemplate } from "./workloads.ts";

const RESTART_POLICIES = ["OnFailure", "Never"];

type StoredJob = Job & { spec: NonNullable<Job["spec"]> };

/**
 * The immutable part of a Job. It leaves out where a suspended Job will run, until the Job starts, and the size of an
 * Indexed Job.
 */
function fixedPart({ spec }: StoredJob, old: StoredJob | undefined): object {
  const {
    nodeSelector: _selector,
    affinity,
    tolerations: _tolerations,
    schedulingGates: _gates,
    ...rest
  } = spec.template.spec ?? {};
  const isMovable = old?.spec.suspend && !old.status?.startTime;
  const isElastic = spec.completionMode === "Indexed" && spec.completions === spec.parallelism;
  const template = isMovable ? { ...rest, affinity: { ...affinity, nodeAffinity: undefined } } : spec.template;
  return { spec: { ...spec, template, completions: isElastic ? old?.spec.completions : spec.completions } };
}

export const jobs: Rules<StoredJob> = {
  resource: Job.resource,
  categories: ["all"],
  hasStatus: true,
  intentOf: ({ spec }) => spec,
  fields: { "status.successful": ({ status }) => status?.succeeded ?? 0 },
  columns: [
    {
      name: "Status",
      cell: ({ status }) =>
        ["Complete", "Failed", "Suspended"].find((type) => isConditionTrue(status?.conditions, type)) ?? "Running",
    },
    { name: "Completions", cell: ({ spec, status }) => `${status?.succeeded ?? 0}/${spec.completions ?? 1}` },
  ],
  defaults({ metadata, spec }) {
    if (spec.parallelism === undefined) spec.completions ??= 1;
    spec.parallelism ??= 1;
    spec.backoffLimit ??= spec.backoffLimitPerIndex === undefined ? 6 : 2 ** 31 - 1;
    spec.completionMode ??= "NonIndexed";
    spec.suspend ??= false;
    spec.manualSelector ??= false;
    spec.podReplacementPolicy ??= spec.podFailurePolicy ? "Failed" : "TerminatingOrFailed";
    if (spec.template.metadata?.labels) metadata.labels ??= spec.template.metadata.labels;
    for (const pattern of spec.podFailurePolicy?.rules?.flatMap((rule) => rule.onPodConditions ?? []) ?? []) {
      pattern.status ||= "True";
    }
    defaultTemplate(spec.template);
  },
  prepare({ metadata, spec }, old) {
    if (old || spec.manualSelector) return;
    const { uid, name } = metadata;
    const selected = { "batch.kubernetes.io/controller-uid": uid };
    const generated = { ...selected, "batch.kubernetes.io/job-name": name, "controller-uid": uid, "job-name": name };
    const given = spec.template.metadata?.labels;
    const labels = { ...generated, ...given };
    if (metadata.labels === given) metadata.labels = labels;
    spec.selector = { ...spec.selector, matchLabels: { ...selected, ...spec.selector?.matchLabels } };
    spec.template.metadata = { ...spec.template.metadata, labels };
  },
  validate: (job, old) => [
    ...checkNotNegative(job, "spec.parallelism", "spec.completions", "spec.backoffLimit"),
    ...checkTemplate(job.spec.template, "spec.template", RESTART_POLICIES),
    ...checkUnchanged(
      fixedPart(job, old),
      old && fixedPart(old, old),
      "spec.completions",
      "spec.selector",
      "spec.template",
      "spec.completionMode",
    ),
  ],
};

export const cronJobs: Rules<CronJob & { spec: NonNullable<CronJob["spec"]> }> = {
  resource: CronJob.resource,
  shortNames: ["cj"],
  categories: ["all"],
  hasStatus: true,
  intentOf: ({ spec }) => spec,
  columns: [{ name: "Schedule", cell: ({ spec }) => spec.schedule }],
  defaults({ spec }) {
    spec.concurrencyPolicy ??= "Allow";
    spec.suspend ??= false;
    spec.successfulJobsHistoryLimit ??= 3;
    spec.failedJobsHistoryLimit ??= 1;
    defaultTemplate(spec.jobTemplate.spec?.template);
  },
  validate: ({ spec }) => [
    ...(spec.schedule ? [] : [required("spec.schedule")]),
    ...checkTemplate(spec.jobTemplate.spec?.template, "spec.jobTemplate.spec.template", RESTART_POLICIES),
  ],
};
