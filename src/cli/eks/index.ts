import { dispatch } from "../command.ts";

export function main(args: string[]): Promise<void> {
  const update = () => import("./update.ts");
  return dispatch(
    "trimtab eks",
    {
      check: { summary: "Check an eksctl file's control plane settings.", load: () => import("./check.ts") },
      template: {
        summary: "Print them as CloudFormation properties, for a new cluster.",
        load: () => import("./template.ts"),
      },
      plan: {
        summary: "Show how they differ from the cluster's.",
        load: async () => ({ main: (await update()).showPlan }),
      },
      apply: { summary: "Send those differences, and wait.", load: async () => ({ main: (await update()).applyPlan }) },
    },
    args,
  );
}
