# Retention alone, beside a kube-controller-manager that keeps doing the four sweeps.
controllers: [pod-garbage-collector-controller]
podGC:
  sweeps: []
  retention:
    rules:
      - name: pinned
        selector: example.com/keep
        keep: true
      - name: evicted
        reasons: [Evicted, Terminated]
        maxAge: 15m
      - name: failures
        phases: [Failed]
        maxAge: 7d
        keepPerOwner: 3
      - name: successes
        excludeNamespaces: [kube-system]
        maxAge: 1h
        maxPerNamespace: 200
