{{- if .Values.certManager.enabled }}
{{- $name := include "afflint.name" . }}
{{- if not .Values.certManager.issuerRef }}
# A lasting CA, so that the API server trusts the old and the new certificate alike during a renewal.
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: {{ $name }}-root
  namespace: {{ .Release.Namespace | quote }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: {{ $name }}-ca
  namespace: {{ .Release.Namespace | quote }}
spec:
  isCA: true
  commonName: {{ $name }}-ca
  secretName: {{ $name }}-ca
  duration: 87600h
  issuerRef:
    name: {{ $name }}-root
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "afflint.metadata" . | nindent 2 }}
spec:
  ca:
    secretName: {{ $name }}-ca
---
{{- end }}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "afflint.metadata" . | nindent 2 }}
spec:
  secretName: {{ $name }}-tls
  dnsNames:
  - {{ include "afflint.host" . }}
  issuerRef:
    {{- toYaml (.Values.certManager.issuerRef | default (dict "name" $name)) | nindent 4 }}
{{- end }}
