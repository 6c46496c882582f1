description: A node group is deleted without a drain, and pod GC must clear its pods away before they are replaced.
duration: 5m
cluster:
  nodes: 90
  workloads:
    - { name: web, replicas: 90, copies: 20 }
events:
  - delete: { count: 30 }
expect:
  deleted: { max: 1m }
  wholeAgain: { max: 2m }
