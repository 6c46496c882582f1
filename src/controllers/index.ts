import type { BuiltIn } from "./built-in.ts";
import { podGC } from "./pod-gc/index.ts";

export { addPodGC } from "./pod-gc/index.ts";

export const BUILT_IN: readonly BuiltIn[] = [podGC];
