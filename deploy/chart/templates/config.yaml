apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "afflint.metadata" . | nindent 2 }}
data:
  afflint.yaml: |
    {{- toYaml .Values.config | nindent 4 }}
