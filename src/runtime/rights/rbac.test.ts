import fc from "fast-check";
import { expect, test } from "vitest";
import { Deployment, Node, Pod } from "../../index.ts";
import { grants, manifestsFor } from "./rbac.ts";

const right = fc.record({
  resource: fc.constantFrom(Pod.resource, Deployment.resource, Node.resource),
  verb: fc.constantFrom("get", "patch"),
  subresource: fc.constantFrom(undefined, "status"),
  namespace: fc.constantFrom(undefined, "a", "b"),
  name: fc.constantFrom(undefined, "x", "y"),
});
const pathOf = ({ resource, subresource }) => [resource.plural, subresource].filter(Boolean).join("/");
const reaches = (granted, asked) => granted === undefined || granted === asked;

test("the roles allow a request exactly when some right does, in whatever order those were declared", () => {
  const account = { name: "me", namespace: "home" };
  fc.assert(
    fc.property(fc.array(right, { maxLength: 40 }), fc.array(right, { minLength: 20 }), (rights, requests) => {
      const manifests = manifestsFor(account, rights);
      expect(manifestsFor(account, rights.toReversed())).toEqual(manifests);
      for (const asked of requests) {
        const isDeclared = rights.some(
          (it) =>
            it.verb === asked.verb &&
            pathOf(it) === pathOf(asked) &&
            reaches(it.namespace, asked.namespace) &&
            reaches(it.name, asked.name),
        );
        const isGranted = manifests
          .flatMap(({ metadata, rules = [] }) => (reaches(metadata.namespace, asked.namespace) ? rules : []))
          .some(
            ({ apiGroups, resources, verbs, resourceNames }) =>
              apiGroups.includes(asked.resource.group) &&
              resources.includes(pathOf(asked)) &&
              verbs.includes(asked.verb) &&
              (resourceNames?.includes(asked.name) ?? true),
          );
        expect(isGranted).toBe(isDeclared);
      }
    }),
  );
});

test("a wildcard stands for any group or resource, and never for a verb or a named subresource", () => {
  const everything = { resource: { group: "*", plural: "*" }, verb: "get" };
  const anyScale = { ...everything, subresource: "scale" };
  const deployments = { resource: Deployment.resource, verb: "get" };
  const scale = { ...deployments, subresource: "scale" };
  expect(grants(everything, scale)).toBe(true);
  expect(grants(anyScale, scale)).toBe(true);
  expect(grants(anyScale, deployments)).toBe(false);
  expect(grants(deployments, scale)).toBe(false);
  expect(grants(deployments, everything)).toBe(false);
  expect(grants(everything, { ...deployments, verb: "patch" })).toBe(false);
});
