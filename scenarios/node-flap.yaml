description: Three nodes keep failing and returning. Their pods should lose their traffic, and not be evicted.
duration: 15m
cluster:
  nodes: 30
  workloads:
    - { name: web, replicas: 60, copies: 5 }
events:
  - flap: { count: 3, down: 90s, up: 45s, times: 5 }
expect:
  evictions: { max: 0 }
  wholeAgain: { max: 11m }
