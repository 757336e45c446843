apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}-store
spec:
  replicas: 1
  selector:
    matchLabels:
      app: {{ .Release.Name }}-store
  template:
    metadata:
      labels:
        app: {{ .Release.Name }}-store
    spec:
      nodeSelector:
        # afflint: ignore[invalid-constraint]
        excused: not valid
      containers:
      - name: main
        image: example.com/main:1
