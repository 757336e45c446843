# Only some namespaces may use a dedicated pool. A taint alone does not say who may tolerate it.
policies:
- name: gpu-pool-is-for-ml
  match: workload.kind != "DaemonSet" && !(workload.namespace in ["ml", "research"])
  require: placement.nodes.all(n, !n.taints.exists(t, t.key == "dedicated" && t.value == "gpu"))
  message: only the ml and research namespaces may use the gpu pool
