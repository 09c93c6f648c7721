# The names are those of kubernetes-sigs/descheduler's chart. Only `prometheusRule` is new.

kind: CronJob # or Deployment

image:
  repository: descheduler # no image is published: build the Dockerfile, and name where you pushed it
  tag: "" # the chart's appVersion
  pullPolicy: IfNotPresent
imagePullSecrets: []

command: [/bin/descheduler]
# Each entry becomes a flag, such as `dry-run: true` or `deadline: 5m`.
cmdOptions:
  v: 3

deschedulerPolicyAPIVersion: descheduler/v1alpha2
# May hold templates. Your `profiles` replace these as a whole.
deschedulerPolicy:
  profiles:
    - name: default
      pluginConfig:
        - name: DefaultEvictor
          args:
            minReplicas: 2
            podProtections:
              extraEnabled: [PodsWithPVC]
        - name: LowNodeUtilization
          args:
            thresholds: {cpu: 20, memory: 20, pods: 20}
            targetThresholds: {cpu: 50, memory: 50, pods: 50}
        - name: RemoveDuplicates
        - name: RemovePodsHavingTooManyRestarts
          args:
            podRestartThreshold: 100
            includingInitContainers: true
        - name: RemovePodsViolatingInterPodAntiAffinity
        - name: RemovePodsViolatingNodeAffinity
          args:
            nodeAffinityType: [requiredDuringSchedulingIgnoredDuringExecution]
        - name: RemovePodsViolatingNodeTaints
        - name: RemovePodsViolatingTopologySpreadConstraint
      plugins:
        deschedule:
          enabled:
            - RemovePodsHavingTooManyRestarts
            - RemovePodsViolatingNodeTaints
            - RemovePodsViolatingNodeAffinity
            - RemovePodsViolatingInterPodAntiAffinity
        balance:
          enabled:
            - RemoveDuplicates
            - RemovePodsViolatingTopologySpreadConstraint
            - LowNodeUtilization

nameOverride: ""
fullnameOverride: ""
namespaceOverride: ""
commonLabels: {}
rbac:
  create: true
serviceAccount:
  create: true
  name: ""
  annotations: {}

# kind: CronJob
cronJobApiVersion: batch/v1
schedule: "*/2 * * * *"
timeZone: ""
suspend: false
startingDeadlineSeconds: null
# Set this or `cmdOptions.deadline`, and the other follows. With neither, they are 720 and 10m.
activeDeadlineSeconds: null
ttlSecondsAfterFinished: null
successfulJobsHistoryLimit: null
failedJobsHistoryLimit: null
cronJobAnnotations: {}
cronJobLabels: {}
jobAnnotations: {}
jobLabels: {}

# kind: Deployment
deschedulingInterval: 5m
replicas: 1 # more need leaderElection
leaderElection:
  enabled: false
  # leaseDuration, renewDeadline, retryPeriod, resourceLock, resourceName and resourceNamespace
  # set the --leader-elect-* flags.
deploymentAnnotations: {}
podDisruptionBudget:
  enabled: false
  # minAvailable or maxUnavailable; with neither, maxUnavailable is 1.
  annotations: {}
service:
  enabled: false
  ipFamilyPolicy: ""
  ipFamilies: []
serviceMonitor:
  enabled: false # brings the Service with it
  apiVersion: monitoring.coreos.com/v1
  namespace: ""
  additionalLabels: {}
  interval: ""
  honorLabels: true # keeps the evicted pod's `namespace` label
  insecureSkipVerify: true # the certificate is self-signed unless cmdOptions names one
  serverName: ""
  metricRelabelings: []
  relabelings: []

# The rules in alerts.yaml, for the Prometheus Operator.
prometheusRule:
  enabled: false
  additionalLabels: {}

# The pod
resources:
  requests:
    cpu: 250m
    memory: 128Mi
  limits:
    memory: 768Mi
ports:
  - containerPort: 10258
    protocol: TCP
livenessProbe:
  httpGet:
    scheme: HTTPS
    path: /healthz
    port: 10258
  initialDelaySeconds: 10
  periodSeconds: 20
  timeoutSeconds: 10
  failureThreshold: 3
securityContext:
  runAsNonRoot: true
  runAsUser: 1000
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
podSecurityContext:
  seccompProfile:
    type: RuntimeDefault
priorityClassName: system-cluster-critical
nodeSelector: {}
affinity: {}
tolerations: []
topologySpreadConstraints: []
podAnnotations: {}
podLabels: {}
dnsConfig: {}
initContainers: []
automountServiceAccountToken: null
extraServiceAccountVolumes: []
extraServiceAccountVolumeMounts: []
