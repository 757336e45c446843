{{- $name := include "afflint.name" . }}
{{- $excluded := concat (list "kube-system" .Release.Namespace) .Values.webhook.excludedNamespaces | uniq }}
{{- $tls := dict }}
{{- if not .Values.certManager.enabled }}
{{- /* The Secret is in this file because it and the caBundle must come from one draw. */}}
{{- $tls = (lookup "v1" "Secret" .Release.Namespace (printf "%s-tls" $name)).data | default dict }}
{{- if not (hasKey $tls "ca.crt") }}
{{- $ca := genCA (printf "%s-ca" $name) 3650 }}
{{- $cert := genSignedCert $name nil (list (include "afflint.host" .)) 3650 $ca }}
{{- $tls = dict "ca.crt" (b64enc $ca.Cert) "tls.crt" (b64enc $cert.Cert) "tls.key" (b64enc $cert.Key) }}
{{- end }}
apiVersion: v1
kind: Secret
type: kubernetes.io/tls
metadata:
  name: {{ $name }}-tls
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "afflint.labels" . | nindent 4 }}
data:
  {{- toYaml $tls | nindent 2 }}
---
{{- end }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: {{ $name }}
  labels:
    {{- include "afflint.labels" . | nindent 4 }}
  {{- if .Values.certManager.enabled }}
  annotations:
    cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/{{ $name }}
  {{- end }}
webhooks:
{{- range $part := list "workloads" "pods" }}
- name: {{ $part }}.{{ include "afflint.host" $ }}
  admissionReviewVersions: [v1]
  sideEffects: None
  failurePolicy: {{ $.Values.webhook.failurePolicy }}
  timeoutSeconds: {{ $.Values.webhook.timeoutSeconds }}
  clientConfig:
    service:
      name: {{ $name }}
      namespace: {{ $.Release.Namespace | quote }}
      path: /validate
    {{- if $tls }}
    caBundle: {{ get $tls "ca.crt" }}
    {{- end }}
  # Not a namespaceSelector: AKS writes its own into that field, and the next upgrade would conflict with it.
  matchConditions:
  - name: not-in-an-excluded-namespace
    expression: {{ printf "!has(request.namespace) || !(request.namespace in %s)" (toJson $excluded) | quote }}
  {{- if eq $part "pods" }}
  # The webhook would admit these unread. Not sending them keeps it out of the path of every controller.
  - name: not-made-by-a-controller
    expression: "!has(object.metadata.ownerReferences)"
  rules:
  - apiGroups: [""]
    apiVersions: [v1]
    resources: [pods]
    operations: [CREATE]
  - apiGroups: [apps]
    apiVersions: [v1]
    resources: [replicasets]
    operations: [CREATE, UPDATE]
  {{- else }}
  rules:
  - apiGroups: [""]
    apiVersions: [v1]
    resources: [replicationcontrollers]
    operations: [CREATE, UPDATE]
  - apiGroups: [apps]
    apiVersions: [v1]
    resources: [deployments, statefulsets, daemonsets]
    operations: [CREATE, UPDATE]
  - apiGroups: [batch]
    apiVersions: [v1]
    resources: [jobs, cronjobs]
    operations: [CREATE, UPDATE]
  {{- with $.Values.webhook.extraRules }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
  {{- end }}
{{- end }}
