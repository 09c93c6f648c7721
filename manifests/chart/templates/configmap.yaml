{{- if not (has .Values.kind (list "CronJob" "Deployment")) }}
{{- fail (printf "kind must be CronJob or Deployment, not %v" .Values.kind) }}
{{- end -}}
apiVersion: v1
kind: ConfigMap
{{ include "descheduler.metadata" (dict "root" .) }}
data:
  policy.yaml: |
    {{- include "descheduler.policy" . | nindent 4 }}
