const DAY = 86_400;
const TWO_DIGITS = Array.from({ length: 60 }, (_, value) => String(value).padStart(2, "0"));
const DAY_TEXT = new Map<number, string>();

/** Kubernetes' Time: whole seconds. A large list holds 100,000s of these, and Date is slow, so it does only the day. */
export function formatTime(epochMilliseconds: number): string {
  const seconds = Math.floor(epochMilliseconds / 1000);
  const day = Math.floor(seconds / DAY);
  if (!DAY_TEXT.has(day)) DAY_TEXT.set(day, new Date(day * DAY * 1000).toISOString().slice(0, -13));
  const time = seconds - day * DAY;
  const clock = `${TWO_DIGITS[Math.floor(time / 3600)]}:${TWO_DIGITS[Math.floor(time / 60) % 60]}:${TWO_DIGITS[time % 60]}Z`;
  return DAY_TEXT.get(day) + clock;
}

/** Kubernetes' MicroTime. The server refuses any other number of fractional digits than six. */
export function formatMicroTime(epochMilliseconds: number): string {
  return new Date(epochMilliseconds).toISOString().replace("Z", "000Z");
}
