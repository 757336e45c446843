# Names that afflint knows. A `*` at either end of a name stands for any text.

# Old node labels. `alias: true` marks those whose successor always holds the same value.
deprecatedLabels:
- {name: beta.kubernetes.io/os, successor: kubernetes.io/os, since: "1.14", alias: true}
- {name: beta.kubernetes.io/arch, successor: kubernetes.io/arch, since: "1.14", alias: true}
- {name: beta.kubernetes.io/instance-type, successor: node.kubernetes.io/instance-type, since: "1.17", alias: true}
- {name: failure-domain.beta.kubernetes.io/zone, successor: topology.kubernetes.io/zone, since: "1.17", alias: true}
- {name: failure-domain.beta.kubernetes.io/region, successor: topology.kubernetes.io/region, since: "1.17", alias: true}
- {name: node-role.kubernetes.io/master, successor: node-role.kubernetes.io/control-plane, since: "1.20"}
- {name: karpenter.sh/provisioner-name, successor: karpenter.sh/nodepool, since: Karpenter v1beta1}

deprecatedTaints:
- {name: node-role.kubernetes.io/master, successor: node-role.kubernetes.io/control-plane, since: "1.20"}
- {name: node.alpha.kubernetes.io/notReady, successor: node.kubernetes.io/not-ready, since: "1.9"}
- {name: node.alpha.kubernetes.io/unreachable, successor: node.kubernetes.io/unreachable, since: "1.9"}
- {name: node.kubernetes.io/out-of-disk, successor: node.kubernetes.io/disk-pressure, since: "1.14"}
- {name: karpenter.sh/disruption, successor: karpenter.sh/disrupted, since: Karpenter v1}

# Taints that tell of a node's state at one moment.
transientTaints:
- node.kubernetes.io/not-ready
- node.kubernetes.io/unreachable
- node.kubernetes.io/unschedulable
- node.kubernetes.io/memory-pressure
- node.kubernetes.io/disk-pressure
- node.kubernetes.io/pid-pressure
- node.kubernetes.io/network-unavailable
- node.kubernetes.io/out-of-service
- node.cloudprovider.kubernetes.io/uninitialized
- node.cloudprovider.kubernetes.io/shutdown
- cloud.google.com/impending-node-termination
- NodeWithImpairedVolumes
- ToBeDeletedByClusterAutoscaler
- DeletionCandidateOfClusterAutoscaler
- startup-taint.cluster-autoscaler.kubernetes.io/*
- status-taint.cluster-autoscaler.kubernetes.io/*
- ignore-taint.cluster-autoscaler.kubernetes.io/*
- karpenter.sh/unregistered
- karpenter.sh/disrupted
- karpenter.sh/disruption
# Cilium, and the CSI drivers of AWS and Azure.
- "*/agent-not-ready"
# Cluster API.
- node.cluster.x-k8s.io/uninitialized
- node.cluster.x-k8s.io/outdated-revision
# Istio's CNI.
- cni.istio.io/not-ready
# pkg/node/node.go in aws/aws-node-termination-handler.
- aws-node-termination-handler/*
- readiness.k8s.io/*

# Labels that name the managed group of a node. Such a group may grow.
nodeGroupLabels:
- eks.amazonaws.com/nodegroup
- alpha.eksctl.io/nodegroup-name
- cloud.google.com/gke-nodepool
- kubernetes.azure.com/agentpool
- doks.digitalocean.com/node-pool
- lke.linode.com/pool-id
- kops.k8s.io/instancegroup

# Labels that any new node may have, whatever its pool says.
wellKnownLabels:
- kubernetes.io/os
- kubernetes.io/arch
- node.kubernetes.io/instance-type
- node.kubernetes.io/windows-build
- topology.kubernetes.io/zone
- topology.kubernetes.io/region

# Those that a cloud sets, for a pool whose cloud is not known.
cloudLabels:
- karpenter.sh/capacity-type
- karpenter.k8s.aws/*
- karpenter.azure.com/*
- topology.k8s.aws/*
- eks.amazonaws.com/capacity*
- eks.amazonaws.com/instance-*
- eks.amazonaws.com/compute-type
- kubernetes.azure.com/*

# Selecting one of these may start a node that has it, from a group that has none now.
provisioningLabels:
- cloud.google.com/gke-accelerator*
- cloud.google.com/gke-tpu-*
- cloud.google.com/gke-spot
- cloud.google.com/gke-preemptible
- cloud.google.com/compute-class
- cloud.google.com/machine-family
- eks.amazonaws.com/capacityType
- eks.amazonaws.com/compute-type
- kubernetes.azure.com/priority
- kubernetes.azure.com/scalesetpriority
- agentpool

# Storage drivers' own names for the zone.
zoneLabels:
- topology.ebs.csi.aws.com/zone
- topology.gke.io/zone
- topology.disk.csi.azure.com/zone

# Provisioners whose volumes live on one node.
localProvisioners:
- kubernetes.io/no-provisioner
- rancher.io/local-path
- openebs.io/local
- local.csi.openebs.io
- zfs.csi.openebs.io
- topolvm.io
- k8s.io/minikube-hostpath
- microk8s.io/hostpath
- docker.io/hostpath

# Resources whose nodes are dear, and so are often in a group that scales to zero.
accelerators: [nvidia.com/gpu, nvidia.com/mig-*, amd.com/gpu, google.com/tpu, aws.amazon.com/neuron*]

# A workload with such a label waits in a queue, which may add tolerations when it admits it.
queueLabels:
# https://kueue.sigs.k8s.io/docs/concepts/resource_flavor/
- kueue.x-k8s.io/queue-name

# The CSI driver that now serves each of the old built-in provisioners.
# https://kubernetes.io/docs/concepts/storage/volumes/#migrating-to-csi-drivers-from-in-tree-plugins
migratedProvisioners:
  kubernetes.io/aws-ebs: ebs.csi.aws.com
  kubernetes.io/azure-disk: disk.csi.azure.com
  kubernetes.io/gce-pd: pd.csi.storage.gke.io

# Drivers of disks, which give no file system to several nodes at once.
blockDrivers:
# https://github.com/kubernetes-sigs/aws-ebs-csi-driver/issues/2178
- ebs.csi.aws.com
- ebs.csi.eks.amazonaws.com
# https://github.com/kubernetes-sigs/gcp-compute-persistent-disk-csi-driver/issues/544
- pd.csi.storage.gke.io
# https://github.com/kubernetes-sigs/azuredisk-csi-driver/issues/2122
- disk.csi.azure.com
# https://github.com/hetznercloud/csi-driver/issues/145
- csi.hetzner.cloud
# https://github.com/exoscale/exoscale-csi-driver/issues/8
- csi.exoscale.com
