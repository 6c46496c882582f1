description: A pipeline submits 1,000 short Jobs in a minute, and pod GC must keep up.
duration: 10m
cluster:
  nodes: 30
  workloads:
    - { name: web, replicas: 60 }
settings:
  podGC:
    terminatedPodGCThreshold: 200
events:
  - jobs: { count: 1000, runFor: 20s, over: 1m }
expect:
  jobsDone: { max: 8m }
  mostFinished: { max: 250 }
