# Who writes a running controller. A `*` at either end of a name stands for any text.

# The field managers of the tools that apply manifests. Whoever wrote a controller's selector counts as one too.
fieldManagers:
- kubectl
- kubectl-client-side-apply
- kubectl-create
- kubectl-replace
- helm
- helm-controller
- kustomize-controller
- flux-operator
- argocd-controller
- argocd-application-controller

# A deployer that undoes what these other managers wrote.
# https://github.com/fluxcd/kustomize-controller/blob/main/docs/spec/v1/kustomizations.md#override
undoes:
  kustomize-controller: [kubectl*]

# What controllers put into a pod template to restart it. An apply keeps these.
addedVariables:
- STAKATER_*                     # https://github.com/stakater/Reloader
addedAnnotations:
- reloader.stakater.com/*
- wave.pusher.com/config-hash    # Wave
- keel.sh/update-time            # Keel
