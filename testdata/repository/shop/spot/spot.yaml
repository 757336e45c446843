apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  template:
    spec:
      nodeSelector:
        component: not valid
        excused: not valid # afflint: ignore[invalid-constraint]
