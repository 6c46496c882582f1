description: Load rises fivefold in a minute, holds, and falls again. The autoscaler follows.
duration: 20m
cluster:
  nodes: 12
  podStart: 20s
  workloads:
    - { name: web, replicas: 10, cpu: 1, autoscale: { max: 100, cpu: 60 } }
events:
  - load: { workload: web, cpu: 30, over: 1m }
  - at: 6m
    load: { workload: web, cpu: 6, over: 2m }
expect:
  overloadedFor: { max: 2m }
