{{- define "afflint.name" -}}
{{- ternary .Release.Name (printf "%s-afflint" .Release.Name) (contains "afflint" .Release.Name) | trunc 55 | trimSuffix "-" -}}
{{- end -}}

{{- define "afflint.selector" -}}
app.kubernetes.io/name: afflint
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "afflint.labels" -}}
{{ include "afflint.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{/* The metadata of a namespaced object that is named after the release. */}}
{{- define "afflint.metadata" -}}
name: {{ include "afflint.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "afflint.labels" . | nindent 2 }}
{{- end -}}

{{- define "afflint.host" -}}
{{ include "afflint.name" . }}.{{ .Release.Namespace }}.svc
{{- end -}}
