// The pods as the server has them now, with no cache and none of our decoding, to check the caches against.
import { connect } from "trimtab";
import { answer } from "./peers/answer.js";

const client = await connect();
const pods = [];
let page;
do {
  page = await client.request("/api/v1/pods", { query: { limit: 2000, continue: page?.metadata.continue } });
  pods.push(...page.items);
} while (page.metadata.continue);
answer(() => pods);
