import {
  type Condition,
  Deployment,
  defineKind,
  defineResource,
  type Kind,
  type KubeObject,
  type ObjectContext,
} from "trimtab";
import * as z from "zod";
import { accepts, manager, names, Website } from "./declared.ts";

const ready: Condition = { type: "Ready", status: "True", reason: "Up" };
const spec = z.object({});

// A status with no conditions takes none.
const WithoutConditions = defineResource({ ...names, spec, status: z.object({ url: z.string() }) });
manager.controller(WithoutConditions).reconcile(async (_thing, context) => {
  await context.setStatus({ url: "a" });
  // @ts-expect-error
  await context.setCondition(ready);
  // @ts-expect-error
  await context.setStatus({ url: "a" }, ready);
  accepts<ObjectContext>(context);
});
// @ts-expect-error
manager.controller(defineResource({ ...names, spec })).reconcile((_thing, { setCondition }) => setCondition(ready));

// A status that has conditions takes them, and so does one whose type is not known.
manager.controller(Website).reconcile(async (_site, context) => {
  await context.setCondition({ type: "Ready", status: "True", reason: "Up" });
  await context.setStatus({ url: "a" }, ready, ready);
  accepts<ObjectContext>(context);
});
manager.controller(Deployment).reconcile((_deployment, { setCondition }) => setCondition(ready));
manager.controller(defineKind(names)).reconcile((_thing, { setCondition }) => setCondition(ready));
manager.controller(defineKind<{ spec: object }>(names)).reconcile((_thing, { setCondition }) => setCondition(ready));
manager.controller(defineKind<{ status?: object }>(names)).reconcile((_thing, { setCondition }) => setCondition(ready));
const Loose = defineResource({ ...names, spec, status: z.looseObject({}) });
manager.controller(Loose).reconcile((_thing, { setCondition }) => setCondition(ready));

export const markReady = ({ setCondition }: ObjectContext): Promise<void> => setCondition(ready);
export function generic<T extends KubeObject>(kind: Kind<T>): void {
  manager.controller(kind).reconcile((_object, { setCondition }) => setCondition(ready));
}
