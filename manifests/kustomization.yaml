# The base as it is. To set the image and the policy, copy one of the overlays.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - base
