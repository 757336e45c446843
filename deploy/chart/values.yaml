# No image is published: build deploy/Dockerfile and push it to a registry of your own.
image:
  repository: afflint
  # Defaults to the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# warn admits everything; enforce denies what can never schedule.
mode: warn
# Keep node names, labels and taints out of replies.
redact: false
# Whether an object may excuse itself with the afflint/ignore annotation.
ignoreAnnotation: true
# The content of .afflint.yaml: rule severities, ignores, node pools, policies.
config: {}
# Such as --autoscaled or --fixed-nodes.
extraArgs: []

webhook:
  failurePolicy: Ignore
  timeoutSeconds: 3
  # Besides kube-system and the release's own, which are always left out.
  excludedNamespaces: []
  # Admission rules for custom resources that make pods.
  extraRules: []

certManager:
  # Without cert-manager, the chart generates a certificate and keeps it across upgrades.
  enabled: false
  # Such as {kind: ClusterIssuer, name: internal}. Empty makes a CA for this release.
  issuerRef: {}

replicas: 2
# Use "[::]" on an IPv6 cluster.
listenHost: 0.0.0.0
# The firewall of a private GKE cluster lets the control plane reach pods only on 443 and 10250.
port: 10250
resources:
  requests:
    cpu: 100m
    memory: 128Mi
  limits:
    memory: 512Mi
nodeSelector:
  kubernetes.io/os: linux
tolerations: []
priorityClassName: ""
podAnnotations: {}
