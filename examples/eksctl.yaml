apiVersion: eksctl.io/v1alpha5
kind: ClusterConfig
metadata: { name: prod, region: us-west-2 }
controlPlaneScalingConfig: { tier: tier-xl }
kubeAPIServerConfig: { eventTTL: 30m }
kubeControllerManagerConfig:
  horizontalPodAutoscalerControllerConfig: { horizontalPodAutoscalerSyncPeriod: 10s }
  podGCControllerConfig: { terminatedPodGCThreshold: 11000 }
