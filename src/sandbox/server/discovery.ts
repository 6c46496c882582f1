import type { ServedKind } from "../kinds/rules.ts";
import type { Schema } from "../schema/schema.ts";
import { APPLY } from "./edits.ts";
import { subresourcesOf } from "./verbs.ts";

const VERBS = ["create", "delete", "deletecollection", "get", "list", "patch", "update", "watch"];
const VERB_OF: Record<string, string> = { GET: "get", PUT: "update", PATCH: "patch", POST: "create" };
const ANSWERS_WITH: Record<string, object> = {
  scale: { group: "autoscaling", version: "v1", kind: "Scale" },
  eviction: { group: "policy", version: "v1", kind: "Eviction" },
  binding: { kind: "Binding" },
};

export const ACCESS_REVIEW = { apiVersion: "authorization.k8s.io/v1", plural: "selfsubjectaccessreviews" };

const VERSION = { major: "1", minor: "34", gitVersion: "v1.34.3+trimtab-sandbox", platform: "sandbox" };

function pathOf(apiVersion: string): string {
  return `${apiVersion.includes("/") ? "apis" : "api"}/${apiVersion}`;
}

/** The documents that describe the server. Undefined for any other path. */
export function describeServer(pathname: string, kinds: ServedKind[]): object | string | undefined {
  const path = pathname.replace(/^\/|\/$/g, "");
  const apiVersions = [...new Set(kinds.map(({ resource }) => resource.apiVersion))];
  const kindsAt = (wanted: string): ServedKind[] =>
    kinds.filter(({ resource }) => pathOf(resource.apiVersion) === wanted);
  if (/^(healthz|livez|readyz)$/.test(path)) return "ok";
  if (path === "version") return VERSION;
  if (path === "api") return { kind: "APIVersions", versions: ["v1"] };
  if (path === "apis") return { kind: "APIGroupList", apiVersion: "v1", groups: groupsOf(apiVersions) };
  if (path === "openapi/v3") {
    const entries = apiVersions.map(pathOf).map((it) => [it, { serverRelativeURL: `/openapi/v3/${it}` }]);
    return { paths: Object.fromEntries(entries) };
  }
  const described = kindsAt(path.replace(/^openapi\/v3\//, ""));
  if (described.length === 0) return undefined;
  return path.startsWith("openapi/") ? openApiOf(described) : resourceListOf(described);
}

function groupsOf(apiVersions: string[]): object[] {
  const groups = new Map<string, { groupVersion: string; version: string }[]>();
  for (const groupVersion of apiVersions) {
    const [group = "", version] = groupVersion.split("/");
    if (version) groups.set(group, [...(groups.get(group) ?? []), { groupVersion, version }]);
  }
  // Versions are ordered stable, beta, alpha, and within each of those the newest comes first.
  const rank = (version: string): string =>
    `${version.includes("alpha") ? 0 : version.includes("beta") ? 1 : 2}${version}`;
  return Array.from(groups, ([name, versions]) => {
    versions.sort((a, b) => rank(b.version).localeCompare(rank(a.version), "en", { numeric: true }));
    return { name, versions, preferredVersion: versions[0] };
  });
}

function resourceListOf(kinds: ServedKind[]): object {
  const resources = kinds.flatMap((served) => {
    const {
      resource: { plural, kind, namespaced },
      singular,
      shortNames,
      categories,
    } = served;
    const verbs = plural === "namespaces" ? VERBS.filter((verb) => verb !== "deletecollection") : VERBS;
    const subresources = Array.from(subresourcesOf(served), ([name, methods]) => {
      return {
        name: `${plural}/${name}`,
        singularName: "",
        namespaced,
        kind,
        verbs: methods.map((it) => VERB_OF[it]),
        ...ANSWERS_WITH[name],
      };
    });
    return [{ name: plural, singularName: singular, namespaced, kind, verbs, shortNames, categories }, ...subresources];
  });
  return { kind: "APIResourceList", apiVersion: "v1", groupVersion: kinds[0]?.resource.apiVersion, resources };
}

/** What kubectl reads: each kind's schema, its kinds of patch, and that the server checks for unknown fields. */
function openApiOf(kinds: ServedKind[]): object {
  const paths: Record<string, object> = {};
  const schemas: Record<string, object> = {};
  for (const {
    resource: { apiVersion, group, kind, plural, namespaced },
    schema,
    isCustom,
  } of kinds) {
    const identity = { group, version: apiVersion.replace(/.*\//, ""), kind };
    const types = ["json", "merge", ...(isCustom ? [] : ["strategic-merge"])].map(
      (type) => `application/${type}-patch+json`,
    );
    paths[`/${pathOf(apiVersion)}${namespaced ? "/namespaces/{namespace}" : ""}/${plural}/{name}`] = {
      patch: {
        parameters: ["dryRun", "fieldManager", "fieldValidation"].map((name) => ({
          name,
          in: "query",
          schema: { type: "string" },
        })),
        requestBody: { content: Object.fromEntries([...types, APPLY].map((type) => [type, {}])) },
        responses: {},
        "x-kubernetes-action": "patch",
        "x-kubernetes-group-version-kind": identity,
      },
    };
    schemas[`${group || "core"}.${identity.version}.${kind}`] = {
      ...published(schema),
      "x-kubernetes-group-version-kind": [identity],
    };
  }
  return {
    openapi: "3.0.0",
    info: { title: "Trimtab sandbox", version: VERSION.gitVersion },
    paths,
    components: { schemas },
  };
}

function published(schema: Schema): object {
  return JSON.parse(
    JSON.stringify(schema, (key, value) => (key === "omitsEmpty" && typeof value === "boolean" ? undefined : value)),
  );
}
