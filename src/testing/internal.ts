/** The parts of the test kit that rehearsals share, and that `trimtab/testing` does not publish. */
export { kindsDefinedBy } from "./apply-manifests.ts";
export { type Manifest, PLACE, readManifests } from "./manifests.ts";
export { Operator, type Setup } from "./operator.ts";
export { TimeDriver } from "./time-driver.ts";
