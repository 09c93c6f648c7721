{{- $monitor := .Values.serviceMonitor }}
{{- if and (eq .Values.kind "Deployment") (or .Values.service.enabled $monitor.enabled) }}
---
apiVersion: v1
kind: Service
{{ include "descheduler.metadata" (dict "root" .) }}
spec:
  clusterIP: None
  selector: {{- include "descheduler.selectorLabels" . | nindent 4 }}
  ports:
    - name: http-metrics
      port: 10258
      targetPort: {{ get (.Values.cmdOptions | default dict) "secure-port" | default 10258 | int }}
  {{- include "descheduler.given" (list 2 (pick .Values.service "ipFamilies" "ipFamilyPolicy")) }}
{{- if $monitor.enabled }}
---
apiVersion: {{ $monitor.apiVersion }}
kind: ServiceMonitor
{{ include "descheduler.metadata" (dict "root" . "namespace" $monitor.namespace "labels" $monitor.additionalLabels) }}
spec:
  jobLabel: app.kubernetes.io/name
  namespaceSelector:
    matchNames: [{{ include "descheduler.namespace" . | quote }}]
  selector:
    matchLabels: {{- include "descheduler.selectorLabels" . | nindent 6 }}
  endpoints:
    - port: http-metrics
      scheme: https
      {{- include "descheduler.given" (list 6 (pick $monitor "honorLabels" "interval" "metricRelabelings" "relabelings")) }}
      tlsConfig: {{- include "descheduler.given" (list 8 (pick $monitor "insecureSkipVerify" "serverName")) }}
{{- end }}
{{- end }}
{{- if .Values.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "descheduler.metadata" (dict "root" . "labels" .Values.prometheusRule.additionalLabels) }}
spec: {{- .Files.Get "alerts.yaml" | fromYaml | toYaml | nindent 2 }}
{{- end }}
