import { dispatch } from "../command.ts";

export function main(args: string[]): Promise<void> {
  return dispatch(
    "trimtab generate",
    {
      crds: { summary: "Print the definitions of custom resources.", load: () => import("./crds.ts") },
      rbac: {
        summary: "Print an account with the least rights that controllers need.",
        load: () => import("./rbac.ts"),
      },
      types: { summary: "Print TypeScript types for existing definitions.", load: () => import("./types.ts") },
    },
    args,
  );
}
