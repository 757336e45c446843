# Stateful workloads never run on spot nodes, as Karpenter, EKS, GKE and AKS label them.
policies:
- name: no-stateful-on-spot
  match: workload.kind == "StatefulSet"
  require: >
    placement.nodes.all(n,
      n.labels[?"karpenter.sh/capacity-type"].orValue("") != "spot" &&
      n.labels[?"eks.amazonaws.com/capacityType"].orValue("") != "SPOT" &&
      n.labels[?"cloud.google.com/gke-spot"].orValue("") != "true" &&
      n.labels[?"kubernetes.azure.com/scalesetpriority"].orValue("") != "spot")
  message: stateful workloads stay off spot nodes
