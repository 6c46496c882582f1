apiVersion: v2
name: trimtab
description: Kubernetes controllers for pod GC, node failures, CIDRs, autoscaling, rollouts, pools and virtual nodes
type: application
version: 0.1.0
appVersion: 0.1.0
