import { defineKind, Event, Namespace } from "trimtab";
import { startCluster } from "trimtab/testing";
import { afterAll, beforeAll, beforeEach, onTestFinished } from "vitest";

const OPEN = { type: "object", "x-kubernetes-preserve-unknown-fields": true };

/** A custom resource whose spec and status can hold anything. */
export const Thing = defineKind({ apiVersion: "example.com/v1", kind: "Thing", plural: "things" });

export const thingDefinition = {
  apiVersion: "apiextensions.k8s.io/v1",
  kind: "CustomResourceDefinition",
  metadata: { name: "things.example.com" },
  spec: {
    group: "example.com",
    scope: "Namespaced",
    names: { kind: "Thing", plural: "things" },
    versions: [
      {
        name: "v1",
        served: true,
        storage: true,
        subresources: { status: {} },
        schema: { openAPIV3Schema: { type: "object", properties: { spec: OPEN, status: OPEN } } },
      },
    ],
  },
};

/** One cluster for the suite, and a namespace for each test. Its operators keep to that, and to their declared rights. */
export function operatorScene(real) {
  let count = 0;
  const scene = {
    real,
    named: (name, more) => ({ name, namespace: scene.namespace, ...more }),
    eventually: (check) => scene.cluster.until(async () => void (await check()) ?? true),
    async run(setup, options) {
      const operator = await scene.cluster.run(setup, { namespace: scene.namespace, enforceRights: true, ...options });
      onTestFinished(() => operator.stop());
      return operator;
    },
    inject(name, options) {
      const fault = scene.cluster.inject(name, options);
      onTestFinished(fault.remove);
      return fault;
    },
    /** Calls `act` with each request of an operator, just before the server gets it. */
    beforeEachRequest(act) {
      const { transport } = scene.client.connection;
      const send = transport.send;
      transport.send = async (request) => {
        if (request.flow !== "default") await act(request);
        return send.call(transport, request);
      };
      onTestFinished(() => void Object.assign(transport, { send }));
    },
    async warnings() {
      const { items } = await scene.client.list(Event.where({ namespace: scene.namespace }));
      return items.filter(({ type }) => type === "Warning").map((it) => `${it.reason}: ${it.message}`);
    },
  };
  beforeAll(async () => {
    scene.cluster = await startCluster({ real, standIns: ["garbage-collector"] });
    scene.client = scene.cluster.client;
    await scene.cluster.load(thingDefinition);
  });
  afterAll(() => scene.cluster.stop());
  beforeEach(async () => {
    scene.namespace = `test-${++count}`;
    await scene.client.create(Namespace, { metadata: { name: scene.namespace } });
  });
  return scene;
}

export const isApply = ({ headers }) => headers["content-type"] === "application/apply-patch+yaml";
