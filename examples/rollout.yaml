apiVersion: apps/v1
kind: StatefulSet
metadata: { name: db }
spec:
  serviceName: db
  podManagementPolicy: Parallel
  updateStrategy: { type: OnDelete }
  selector: { matchLabels: { app: db } }
  template:
    metadata:
      labels: { app: db }
      annotations: { trimtab.dev/start-delay: 2s } # On simulated nodes, so that there is time to watch.
    spec:
      containers: [{ name: db, image: "example.com/db:1" }]
---
apiVersion: trimtab.dev/v1alpha1
kind: StatefulRollout
metadata: { name: db }
spec:
  statefulSet: db
  replicas: 3
  sparePod: true
