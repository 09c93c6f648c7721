{{/* Names and selector labels match kubernetes-sigs/descheduler's chart, so that its releases upgrade in place. */}}

{{- define "descheduler.name" -}}
{{ .Values.nameOverride | default .Chart.Name | trunc 63 | trimSuffix "-" }}
{{- end }}

{{- define "descheduler.fullname" -}}
{{- $name := include "descheduler.name" . }}
{{- $joined := ternary .Release.Name (printf "%s-%s" .Release.Name $name) (contains $name .Release.Name) }}
{{- .Values.fullnameOverride | default $joined | trunc 63 | trimSuffix "-" }}
{{- end }}

{{- define "descheduler.namespace" -}}
{{ .Values.namespaceOverride | default .Release.Namespace }}
{{- end }}

{{- define "descheduler.serviceAccountName" -}}
{{ .Values.serviceAccount.name | default (.Values.serviceAccount.create | ternary (include "descheduler.fullname" .) "default") }}
{{- end }}

{{- define "descheduler.leaseNamespace" -}}
{{/* The second spelling is a typo that older values files carry. */ -}}
{{ coalesce .Values.leaderElection.resourceNamespace .Values.leaderElection.resourceNamescape "kube-system" }}
{{- end }}

{{- define "descheduler.selectorLabels" -}}
app.kubernetes.io/name: {{ include "descheduler.name" . | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* Takes `root`, and optionally `name`, `namespace` (false for none), `labels` and `annotations`. */}}
{{- define "descheduler.metadata" -}}
{{- $root := .root }}
{{- $ours := dict "app.kubernetes.io/version" $root.Chart.AppVersion "app.kubernetes.io/managed-by" $root.Release.Service "helm.sh/chart" (printf "%s-%s" $root.Chart.Name $root.Chart.Version | replace "+" "_") }}
{{- $labels := merge (include "descheduler.selectorLabels" $root | fromYaml) (.labels | default dict) ($root.Values.commonLabels | default dict) $ours -}}
metadata:
  name: {{ .name | default (include "descheduler.fullname" $root) | quote }}
  {{- if not (kindIs "bool" .namespace) }}
  namespace: {{ .namespace | default (include "descheduler.namespace" $root) | quote }}
  {{- end }}
  labels: {{- toYaml $labels | nindent 4 }}
  {{- with .annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}

{{/* Takes an indent and a dict, and prints the entries that are set. 0 and false count as set. */}}
{{- define "descheduler.given" -}}
{{- range $key, $value := last . }}
{{- if or $value (has (toString $value) (list "0" "false")) }}
{{- dict $key $value | toYaml | nindent (first $) }}
{{- end }}
{{- end }}
{{- end }}
