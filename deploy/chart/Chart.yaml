apiVersion: v2
name: afflint
description: A validating admission webhook that says whether workloads will schedule
type: application
version: 0.1.0
appVersion: 0.1.0
