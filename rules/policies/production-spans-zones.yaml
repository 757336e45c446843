# Production spans two zones.
policies:
# What the manifest allows. This holds whatever the load, so the webhook can enforce it.
- name: production-may-span-zones
  match: workload.namespace.startsWith("prod") && workload.kind in ["Deployment", "StatefulSet"]
  require: >
    workload.replicas >= 2 &&
    placement.nodes.exists(a, "topology.kubernetes.io/zone" in a.labels &&
      placement.nodes.exists(b, "topology.kubernetes.io/zone" in b.labels &&
        a.labels["topology.kubernetes.io/zone"] != b.labels["topology.kubernetes.io/zone"]))
  message: production needs two replicas, and nodes in two zones
# What the scheduler would do today.
- name: production-spans-zones
  match: workload.namespace.startsWith("prod") && size(placement.replicas) >= 2
  require: >
    size(placement.replicas.map(r, r.labels[?"topology.kubernetes.io/zone"].orValue("")).distinct()) >= 2
  message: every replica would land in one zone
  severity: warning
