description: A zone's nodes are drained one by one, within their workloads' disruption budgets.
duration: 10m
cluster:
  nodes: 12
  workloads:
    - { name: web, replicas: 48, maxUnavailable: 2 }
    - { name: api, replicas: 24, maxUnavailable: 1 }
    - { name: db, kind: StatefulSet, replicas: 3, maxUnavailable: 1 }
events:
  - drain: { zone: a }
expect:
  drained: { max: 5m }
  mostMissing: { max: 4 }
