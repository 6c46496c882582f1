# The controllers to run, by their full names. The account gets the rights of these alone.
controllers: []

# Trimtab's config file. A change to a live setting is followed in place, and any other restarts the pods.
config: {}

image:
  # No image is published. Build the Dockerfile, and name yours here.
  repository: ""
  # Default: the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# One leads, and the others stand by with current caches.
replicas: 2

# Default: 15 s past config.shutdownTimeout, so that the Lease is handed over.
# terminationGracePeriodSeconds: 45

serviceAccount:
  annotations: {}

rbac:
  # Turn this off to bring your own roles, such as those of trimtab generate rbac.
  create: true
  # Namespaces in which drain hooks may read Secrets.
  secretNamespaces: []

resources:
  requests:
    cpu: 100m
    memory: 256Mi

podAnnotations: {}
nodeSelector: {}

# These four follow from the controllers unless you set them. A node controller gets a critical priority, prefers the
# control plane's nodes, and tolerates those and nodes that are not ready. One that hands out pod addresses also uses
# the host's network. The empty values shown here turn that off.
# priorityClassName: ""
# tolerations: []
# affinity: {}
# hostNetwork: false

monitoring:
  # These two need the Prometheus Operator. The rules cover every release, so turn them on in one.
  podMonitor: false
  alerts: false
  # A ConfigMap for Grafana's sidecar to find.
  dashboard: false
  # Added to those three, for their readers' selectors.
  labels: {}
