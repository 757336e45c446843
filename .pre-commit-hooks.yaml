# Workloads compete for room, so these lint the configured paths once, not the changed files.
# They always run, since any file can feed a release, and pre-commit matches no pattern against a deleted one.
- id: afflint
  name: afflint
  description: Check that Kubernetes workloads will schedule. Builds afflint from source.
  language: rust
  entry: afflint check --skip-untracked
  always_run: true
  pass_filenames: false
  stages: [pre-commit, pre-merge-commit, pre-push, manual]
  minimum_pre_commit_version: 3.2.0

- id: afflint-system
  name: afflint
  description: Check that Kubernetes workloads will schedule. Uses the afflint on PATH.
  language: system
  entry: afflint check --skip-untracked
  always_run: true
  pass_filenames: false
  stages: [pre-commit, pre-merge-commit, pre-push, manual]
  minimum_pre_commit_version: 3.2.0
