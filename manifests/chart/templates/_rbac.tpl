{{/* Opens a Role or ClusterRole, after binding it to the ServiceAccount. Takes `kind`, and what descheduler.metadata does. */}}
{{- define "descheduler.boundRole" -}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ .kind }}Binding
{{ include "descheduler.metadata" . }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ .kind }}
  name: {{ .name | quote }}
subjects:
  - kind: ServiceAccount
    name: {{ include "descheduler.serviceAccountName" .root | quote }}
    namespace: {{ include "descheduler.namespace" .root | quote }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ .kind }}
{{ include "descheduler.metadata" . }}
{{- end }}
