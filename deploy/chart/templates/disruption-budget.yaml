apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "afflint.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  # A replica that is not ready must not hold up a drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "afflint.selector" . | nindent 6 }}
