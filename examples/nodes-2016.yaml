# The node controller's values in Kubernetes 1.2, on today's controllers.
controllers: [node-lifecycle-controller, taint-eviction-controller]
nodeLifecycle:
  nodeEvictionRate: 0.1 # --deleting-pods-qps
  nodeEvictionBurst: 10 # --deleting-pods-burst
  nodeMonitorGracePeriod: 40s
  nodeMonitorPeriod: 5s
  nodeStartupGracePeriod: 60s
taintEviction:
  podEvictionTimeout: 5m
