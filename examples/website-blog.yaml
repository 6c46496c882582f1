apiVersion: example.com/v1
kind: Website
metadata:
  name: blog
spec:
  image: example.com/blog:1
  replicas: 2
