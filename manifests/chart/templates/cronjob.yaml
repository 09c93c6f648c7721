{{- if eq .Values.kind "CronJob" }}
{{- /* A run must end by its own deadline, with time to report, before Kubernetes kills it. */}}
{{- $given := (.Values.cmdOptions | default dict).deadline }}
{{- $epoch := mustToDate "2006-01-02Z07:00" "1970-01-01Z" }}
{{- $deadline := mustDateModify (toString ($given | default "10m")) $epoch | unixEpoch | int }}
{{- $active := .Values.activeDeadlineSeconds | default (add $deadline 120) | int }}
{{- if not $given }}
{{- $deadline = min $deadline (max (sub $active 120) (div (mul $active 3) 4) 1) }}
{{- else if le $active $deadline }}
{{- fail "activeDeadlineSeconds must be longer than cmdOptions.deadline" }}
{{- end -}}
apiVersion: {{ .Values.cronJobApiVersion }}
kind: CronJob
{{ include "descheduler.metadata" (dict "root" . "labels" .Values.cronJobLabels "annotations" .Values.cronJobAnnotations) }}
spec:
  concurrencyPolicy: Forbid
  {{- include "descheduler.given" (list 2 (pick .Values "failedJobsHistoryLimit" "schedule" "startingDeadlineSeconds" "successfulJobsHistoryLimit" "suspend" "timeZone")) }}
  jobTemplate:
    metadata:
      labels: {{- merge (include "descheduler.selectorLabels" . | fromYaml) (.Values.jobLabels | default dict) | toYaml | nindent 8 }}
      {{- include "descheduler.given" (list 6 (dict "annotations" .Values.jobAnnotations)) }}
    spec:
      activeDeadlineSeconds: {{ $active }}
      # A retry would spend the policy's eviction limits a second time.
      backoffLimit: 0
      {{- include "descheduler.given" (list 6 (pick .Values "ttlSecondsAfterFinished")) }}
      template:
        {{- include "descheduler.pod" (dict "root" . "flags" (dict "deadline" (printf "%ds" $deadline))) | nindent 8 }}
{{- end }}
