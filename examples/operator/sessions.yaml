apiVersion: example.com/v1
kind: Memcached
metadata: { name: sessions }
spec: { replicas: 2, memory: 256 }
