export { VirtualClock } from "../time/virtual-clock.ts";
export { type ControlPlane, type ControlPlaneOptions, startControlPlane } from "./control-plane.ts";
