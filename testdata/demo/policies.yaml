policies:
- name: only-the-trainer-takes-gpus
  match: workload.kind != "DaemonSet" && workload.name != "trainer"
  require: placement.nodes.all(n, n.labels["pool"] != "gpu")
  message: only the trainer may use the gpu pool
