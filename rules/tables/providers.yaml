# What managed clusters do to pods and about nodes. docs/snapshots.md is the same for users.
# A row applies where some node bears its mark. A `*` at either end of a name stands for any text.

- name: GKE
  nodes: {label: cloud.google.com/gke-*}
  # https://cloud.google.com/kubernetes-engine/docs/how-to/gpus
  admissionPlugins: [ExtendedResourceToleration]
  tolerations:
  # https://cloud.google.com/kubernetes-engine/docs/how-to/prepare-arm-workloads-for-deployment
  - {label: kubernetes.io/arch, value: arm64}
  # https://cloud.google.com/kubernetes-engine/docs/how-to/creating-a-cluster-windows
  - {label: kubernetes.io/os, value: windows, taint: node.kubernetes.io/os}
  # https://github.com/DataDog/documentation/pull/25811, which reports it of Autopilot's classes
  - {label: cloud.google.com/compute-class}
  # https://github.com/open-policy-agent/gatekeeper/issues/1120
  priorityClassesNeedingQuota: [system-node-critical, system-cluster-critical]

- name: GKE Autopilot
  # The prefix by which Google's Config Sync knows it, in IsGKEAutopilotCluster.
  nodes: {name: gk3-*}
  # https://github.com/DataDog/documentation/pull/25811
  tolerations:
  - {label: cloud.google.com/gke-spot}
  - {label: cloud.google.com/gke-accelerator}
  provisioner: &gke
    serves: All
    # https://cloud.google.com/kubernetes-engine/docs/concepts/node-auto-provisioning
    labels: {kubernetes.io/os: linux}
    labelsOnRequest: [cloud.google.com/*, iam.gke.io/*, node.gke.io/*, sandbox.gke.io/*]
    # https://cloud.google.com/kubernetes-engine/docs/how-to/workload-separation
    workloadSeparation: true
    # https://cloud.google.com/kubernetes-engine/docs/concepts/autopilot-resource-requests, rounded up to the machine
    largest: {cpu: 384, memory: 5952Gi}

- name: GKE node auto-provisioning
  # https://cloud.google.com/kubernetes-engine/docs/concepts/node-auto-provisioning
  nodes: {label: cloud.google.com/gke-nodepool, value: nap-*}
  # Its limits are set on the cluster, where no snapshot shows them.
  provisioner: {<<: *gke, serves: Unknown}

- name: EKS
  nodes: {label: eks.amazonaws.com/*}
  # https://docs.aws.amazon.com/eks/latest/userguide/platform-versions.html
  admissionPlugins: [ExtendedResourceToleration]

- name: Fargate
  nodes: {label: eks.amazonaws.com/compute-type, value: fargate}
  # https://docs.aws.amazon.com/eks/latest/userguide/fargate.html
  refusesDaemonSets: true
  provisioner:
    # https://docs.aws.amazon.com/eks/latest/userguide/fargate-profile.html
    serves: {Profile: {scheduler: fargate-scheduler, podLabel: eks.amazonaws.com/fargate-profile}}
    labels: {eks.amazonaws.com/compute-type: fargate, kubernetes.io/os: linux, kubernetes.io/arch: amd64}
    # https://docs.aws.amazon.com/eks/latest/userguide/fargate-pod-configuration.html
    largest: {cpu: 16, memory: 120Gi, nvidia.com/gpu: 0}

# Its spot taint is the user's to tolerate: https://learn.microsoft.com/azure/aks/spot-node-pool
- name: AKS
  nodes: {label: kubernetes.azure.com/*}
  # https://learn.microsoft.com/azure/aks/faq
  admissionPlugins: [ExtendedResourceToleration, PodNodeSelector, PodTolerationRestriction]

- name: Virtual Kubelet
  # https://learn.microsoft.com/azure/aks/virtual-nodes-cli
  nodes: {label: type, value: virtual-kubelet}
  # https://learn.microsoft.com/azure/aks/virtual-nodes
  refusesDaemonSets: true

- name: OpenShift
  nodes: {label: node.openshift.io/os_id}
  # https://github.com/openshift/kubernetes, openshift-kube-apiserver/admission/admissionenablement/register.go
  admissionPlugins: [PodNodeSelector, PodTolerationRestriction, OriginPodNodeEnvironment]
