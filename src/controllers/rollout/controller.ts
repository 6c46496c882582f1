import {
  type Controller,
  changed,
  controllerOf,
  generationChanged,
  type Manager,
  type ObjectContext,
  type Outcome,
  Service,
} from "../../index.ts";
import { Budget } from "./budget.ts";
import type { CustomHooks } from "./hooks/index.ts";
import { Locks } from "./locks.ts";
import { type Idleness, MENDING, ROLLING } from "./pass.ts";
import { Reconciler } from "./reconciler.ts";
import { StatefulRollout } from "./resource.ts";
import { NAME, needsWhole, type RolloutSettings } from "./settings.ts";
import { HostNode, RolledPod, RolledSet } from "./views.ts";
import { World } from "./world.ts";

/** What the others of its group, or of its StatefulSet, go by. */
const hasNewRole = changed(({ spec, status }: StatefulRollout) => [
  spec,
  status?.drains?.length,
  status?.pendingReplicas,
  status?.pending?.[0]?.score,
]);

export function rollOut(manager: Manager, settings: RolloutSettings, hooks: CustomHooks): Controller {
  const world = new World(manager, settings);
  const locks = new Locks(world.rollouts);
  const idleness: Idleness = new Map();
  world.rollouts.onDelete(({ metadata }) => idleness.delete(metadata.uid));

  async function reconcile(rollout: StatefulRollout, context: ObjectContext<StatefulRollout>): Promise<Outcome> {
    const reconciler = new Reconciler(rollout, context, { manager, world, locks, idleness, hooks });
    const outcome = await reconciler.run();
    const { drains } = reconciler.ledger;
    const isDone = (id: string): boolean =>
      !drains.some(({ uid, wasDown }) => id === uid || id === (wasDown ? MENDING : ROLLING));
    if (locks.release(rollout, isDone)) for (const fellow of world.fellowsOf(rollout)) controller.enqueue(fellow);
    return outcome;
  }

  const othersOf = (rollout: StatefulRollout): StatefulRollout[] =>
    [...world.claimantsOf(rollout, rollout.spec.statefulSet), ...world.fellowsOf(rollout)].filter(
      ({ metadata }) => metadata.uid !== rollout.metadata.uid,
    );
  let hadRoom = false;
  const hasRoomChanged = (): boolean => {
    const before = hadRoom;
    hadRoom = world.geography.hasRoom();
    return hadRoom !== before;
  };

  const controller: Controller = manager
    .controller(StatefulRollout, {
      name: NAME,
      needsWhole,
      tunedBy: "rollout.queue",
      ...settings.queue,
      when: generationChanged,
    })
    .watches(RolledSet, (set) => world.concernedBy(set, set.metadata.name))
    .watches(RolledPod, (pod) => world.concernedBy(pod, controllerOf(pod)?.name))
    .watches(HostNode, (node) => world.concernedByNode(node), { when: changed(world.geography.factsOf) })
    .watches(HostNode, () => world.all(), { when: hasRoomChanged })
    .watches(StatefulRollout, othersOf, { when: hasNewRole })
    .watches(Budget, ({ metadata }) => world.all(metadata.namespace), { when: generationChanged })
    .needs(StatefulRollout, ["patch"], "status")
    .needs(RolledSet, ["get"])
    .needs(RolledSet, ["update"], "scale")
    .needs(RolledPod, ["get", "patch", "delete"])
    .needs(Budget, ["create", "patch", "delete"])
    .mayNeed(StatefulRollout, ["update"], "finalizers")
    .mayNeed(Service, ["get"])
    .finalizer("trimtab.dev/undo-drains", reconcile)
    .reconcile(reconcile);
  return controller;
}
