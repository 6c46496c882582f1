import {
  type Controller,
  changed,
  generationChanged,
  type Manager,
  type ObjectContext,
  type Outcome,
  Service,
  tuningOf,
} from "../../index.ts";
import { Budget } from "./budget.ts";
import { Caches } from "./caches.ts";
import { affectsOtherRollouts, EventHandlers, hasBudgetChanged } from "./event-handlers.ts";
import { HookLimiter } from "./hook-limiter.ts";
import type { CustomHooks } from "./hooks/index.ts";
import { Claim } from "./hooks/stopped-pods.ts";
import { answerLivenessChecks } from "./liveness-check.ts";
import { groupLockFor, Locks } from "./locks.ts";
import { Reconciler, type Shared } from "./reconciler.ts";
import { FINALIZER, StatefulRollout } from "./resource.ts";
import { ScaleDownTimers } from "./scale-down-timers.ts";
import { NAME, needsWhole, type RolloutSettings } from "./settings.ts";
import { AnnotatedPod, HostNode, RolledPod, RolledSet } from "./views.ts";

export function addRolloutController(manager: Manager, settings: RolloutSettings, hooks: CustomHooks): Controller {
  const podView = Object.keys(hooks).length > 0 ? AnnotatedPod : RolledPod;
  const caches = new Caches(manager, settings, podView);
  const locks = new Locks(caches.rollouts);
  const hookLimiter = new HookLimiter();
  const scaleDownTimers = new ScaleDownTimers();
  const job = manager.exclusiveJob(NAME);
  const shared: Shared = { manager, job, caches, locks, hookLimiter, scaleDownTimers, hooks };
  const handlers = new EventHandlers(caches);
  caches.rollouts.onDelete((rollout) => {
    scaleDownTimers.clear(rollout);
    enqueueNextCaller(hookLimiter.forget(rollout));
  });

  function enqueueNextCaller(key: string | undefined): void {
    if (key) controller.enqueue(key);
  }

  async function reconcile(rollout: StatefulRollout, context: ObjectContext<StatefulRollout>): Promise<Outcome> {
    const reconciler = new Reconciler(rollout, context, shared);
    const outcome = await reconciler.run().finally(() => enqueueNextCaller(hookLimiter.leave(rollout)));
    const isUnneeded = (heldFor: string): boolean =>
      !reconciler.openDrains.some((drain) => heldFor === drain.uid || heldFor === groupLockFor(drain));
    if (locks.release(rollout, isUnneeded))
      for (const other of caches.othersInGroup(rollout)) controller.enqueue(other);
    return outcome;
  }

  let hadPriorityNode = false;
  const havePriorityNodesOpenedOrClosed = (): boolean => {
    const before = hadPriorityNode;
    hadPriorityNode = caches.nodes.hasSchedulablePriorityNode();
    return hadPriorityNode !== before;
  };

  const controller: Controller = manager
    .controller(StatefulRollout, { name: NAME, job, needsWhole, ...tuningOf(settings.queue), when: generationChanged })
    .watches(RolledSet, handlers.forSet)
    .watches(podView, handlers.forPod)
    .watches(HostNode, handlers.forNode, { when: changed(caches.nodes.factsOf) })
    .watches(HostNode, () => caches.allRollouts(), { when: havePriorityNodesOpenedOrClosed })
    .watches(StatefulRollout, handlers.forRollout, { when: affectsOtherRollouts })
    .watches(Budget, handlers.forBudget, { when: hasBudgetChanged })
    .needs(StatefulRollout, ["patch"], "status")
    .needs(RolledSet, ["get"])
    .needs(RolledSet, ["update"], "scale")
    .needs(RolledPod, ["get", "patch", "delete"])
    .needs(Budget, ["create", "patch", "delete"])
    .mayNeed(RolledPod, ["create"], "eviction")
    .mayNeed(StatefulRollout, ["update"], "finalizers")
    .mayNeed(Service, ["get"])
    .mayNeed(Claim, ["list"])
    .finalizer(FINALIZER, reconcile)
    .reconcile(reconcile);
  answerLivenessChecks(manager);
  return controller;
}
