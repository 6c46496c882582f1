import { defineKind } from "../../index.ts";

/** The ConfigMap that has the CA of the cluster's clients. */
export const CLUSTER_TRUST = { namespace: "kube-system", name: "extension-apiserver-authentication" };

export interface User {
  username: string;
  uid?: string | undefined;
  groups?: string[] | undefined;
  extra?: Record<string, string[]> | undefined;
}

export const TokenReview = defineKind<{ spec: object; status?: { authenticated?: boolean; user?: User } }>({
  apiVersion: "authentication.k8s.io/v1",
  kind: "TokenReview",
  plural: "tokenreviews",
  namespaced: false,
});

export const AccessReview = defineKind<{ spec: object; status?: { allowed?: boolean } }>({
  apiVersion: "authorization.k8s.io/v1",
  kind: "SubjectAccessReview",
  plural: "subjectaccessreviews",
  namespaced: false,
});
