import { setting } from "../settings/declare.ts";
import { integer, number } from "../settings/values.ts";

export const rateSettings = {
  qps: setting(number({ min: 0, max: 1_000_000 }), {
    flag: "kube-api-qps",
    default: 0,
    live: true,
    help: "A hard cap on each controller's requests a second. With 0, the server's latency alone sets the pace.",
  }),
  burst: setting(integer({ min: 1, max: 1_000_000 }), {
    flag: "kube-api-burst",
    default: 30,
    live: true,
    help: "Requests that each controller may send at once under that cap.",
  }),
};
