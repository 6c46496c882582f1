apiVersion: trimtab.dev/v1alpha1
kind: PoolSet
metadata: { name: cache }
spec:
  pools: { nodeLabel: topology.kubernetes.io/zone }
  maxUpdating: 1
  workload:
    kind: Deployment
    spec:
      replicas: 1
      template:
        metadata: { labels: { app: cache } }
        spec:
          containers: [{ name: cache, image: "example.com/cache:1" }]
  overrides:
    - pools: [zone-a]
      replicas: 3
    - selector: {}
      patches:
        - { op: add, path: /spec/template/spec/containers/0/args, value: ["--zone={{pool}}"] }
