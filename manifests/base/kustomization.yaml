apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: kube-system
labels:
  - pairs:
      app.kubernetes.io/name: descheduler
    includeTemplates: true
resources:
  - rbac.yaml
  - cronjob.yaml
configMapGenerator:
  - name: descheduler-policy
    files:
      - policy.yaml
    options:
      # Each Job reads the policy afresh, so a new name for each change would only leave old ones behind.
      disableNameSuffixHash: true
