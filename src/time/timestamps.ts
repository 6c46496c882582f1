/** Kubernetes' Time: whole seconds. */
export function formatTime(epochMilliseconds: number): string {
  return `${new Date(epochMilliseconds).toISOString().slice(0, -5)}Z`;
}

/** Kubernetes' MicroTime. The server refuses any other number of fractional digits than six. */
export function formatMicroTime(epochMilliseconds: number): string {
  return new Date(epochMilliseconds).toISOString().replace("Z", "000Z");
}
