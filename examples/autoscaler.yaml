# For the sandbox's Deployment, whose pods use half of their request until an annotation says otherwise.
apiVersion: trimtab.dev/v1alpha1
kind: Autoscaler
metadata: { name: web, namespace: demo }
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: web }
  minReplicas: 2
  maxReplicas: 12
  syncPeriod: 2s
  tolerance: 0.02
  metrics:
    - type: Resource
      resource: { name: cpu, target: { type: Utilization, averageUtilization: 50 } }
