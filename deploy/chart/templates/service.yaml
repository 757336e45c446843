apiVersion: v1
kind: Service
metadata:
  {{- include "afflint.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "afflint.selector" . | nindent 4 }}
  ports:
  - {name: https, port: 443, targetPort: https}
