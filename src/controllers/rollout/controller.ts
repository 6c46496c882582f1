import {
  type Controller,
  changed,
  generationChanged,
  type Manager,
  type ObjectContext,
  type Outcome,
  Service,
} from "../../index.ts";
import { Budget } from "./budget.ts";
import { Callers } from "./hook-limiter.ts";
import type { CustomHooks } from "./hooks/index.ts";
import { Claim } from "./hooks/stopped-pods.ts";
import { Locks } from "./locks.ts";
import { type Idleness, MENDING, ROLLING } from "./sync.ts";
import { Reconciler } from "./reconciler.ts";
import { FINALIZER, StatefulRollout } from "./resource.ts";
import { answerRollCalls } from "./liveness-check.ts";
import { NAME, needsWhole, type RolloutSettings } from "./settings.ts";
import { AnnotatedPod, HostNode, RolledPod, RolledSet } from "./views.ts";
import { hasNewRole, hasNewTerms, WakeUps } from "./event-handlers.ts";
import { World } from "./caches.ts";

export function rollOut(manager: Manager, settings: RolloutSettings, hooks: CustomHooks): Controller {
  const podView = Object.keys(hooks).length > 0 ? AnnotatedPod : RolledPod;
  const world = new World(manager, settings, podView);
  const locks = new Locks(world.rollouts);
  const callers = new Callers();
  const idleness: Idleness = new Map();
  const job = manager.exclusiveJob(NAME);
  const wakeUps = new WakeUps(world);
  const handOver = (key: string | undefined): void => void (key && controller.enqueue(key));
  world.rollouts.onDelete((rollout) => {
    idleness.delete(rollout.metadata.uid);
    handOver(callers.forget(rollout));
  });

  async function reconcile(rollout: StatefulRollout, context: ObjectContext<StatefulRollout>): Promise<Outcome> {
    const reconciler = new Reconciler(rollout, context, { manager, job, world, locks, callers, idleness, hooks });
    const outcome = await reconciler.run().finally(() => handOver(callers.leave(rollout)));
    const { drains } = reconciler.ledger;
    const isDone = (id: string): boolean =>
      !drains.some(({ uid, wasDown }) => id === uid || id === (wasDown ? MENDING : ROLLING));
    if (locks.release(rollout, isDone)) for (const fellow of world.fellowsOf(rollout)) controller.enqueue(fellow);
    return outcome;
  }

  let hadRoom = false;
  const hasRoomChanged = (): boolean => {
    const before = hadRoom;
    hadRoom = world.geography.hasRoom();
    return hadRoom !== before;
  };

  const controller: Controller = manager
    .controller(StatefulRollout, {
      name: NAME,
      job,
      needsWhole,
      tunedBy: "rollout.queue",
      ...settings.queue,
      when: generationChanged,
    })
    .watches(RolledSet, wakeUps.forSet)
    .watches(podView, wakeUps.forPod)
    .watches(HostNode, wakeUps.forNode, { when: changed(world.geography.factsOf) })
    .watches(HostNode, () => world.all(), { when: hasRoomChanged })
    .watches(StatefulRollout, wakeUps.forRollout, { when: hasNewRole })
    .watches(Budget, wakeUps.forBudget, { when: hasNewTerms })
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
  answerRollCalls(manager);
  return controller;
}
