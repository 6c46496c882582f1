description: One zone of three dies, and stays down.
duration: 15m
cluster:
  nodes: 60
  workloads:
    - { name: web, replicas: 60, copies: 15 }
events:
  - fail: { zone: b }
expect:
  trafficStopped: { max: 1m }
  wholeAgain: { max: 10m }
