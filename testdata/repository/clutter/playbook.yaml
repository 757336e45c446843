- hosts: all
  tasks:
  - name: {{ broken
    definition:
      kind: Deployment
