# Placement is a property of the whole directory, so these lint the configured paths once, not the changed files.
- id: afflint
  name: afflint
  description: Check that Kubernetes workloads will schedule. Builds afflint from source.
  language: rust
  entry: afflint check
  files: &inputs (?i)(\.(ya?ml|json|tpl)|(^|/)Kustomization)$
  pass_filenames: false
  require_serial: true

- id: afflint-system
  name: afflint
  description: Check that Kubernetes workloads will schedule. Uses the afflint on PATH.
  language: system
  entry: afflint check
  files: *inputs
  pass_filenames: false
  require_serial: true
