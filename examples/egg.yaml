apiVersion: v1
kind: Pod
metadata: { name: egg }
spec:
  restartPolicy: Never
  nodeSelector: { trimtab.dev/provider: egg-timer }
  tolerations: [{ key: virtual-kubelet.io/provider, operator: Exists }]
  containers:
    - name: egg
      image: none
      env: [{ name: SECONDS, value: "3" }]
