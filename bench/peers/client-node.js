import { CoreV1Api, KubeConfig, makeInformer } from "@kubernetes/client-node";
import { answer, heard } from "./answer.js";

const config = new KubeConfig();
config.loadFromDefault();
const api = config.makeApiClient(CoreV1Api);
const informer = makeInformer(config, "/api/v1/pods", () => api.listPodForAllNamespaces());
informer.on("change", heard);
informer.on("error", (error) => {
  console.error(`client-node: ${error}`);
  setTimeout(() => informer.start(), 5000);
});
await informer.start();
answer(() => informer.list());
