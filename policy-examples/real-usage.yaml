# Relieve nodes by what their pods really use, as metrics-server reports it.
# Usage decides which nodes are hot. Requests still decide where a replacement lands.
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
metricsProviders:
  - source: KubernetesMetrics
profiles:
  - name: real-usage
    pluginConfig:
      - name: DefaultEvictor
        args:
          minReplicas: 2 # moving a sole replica is downtime
          minPodAge: 15m # let start-up load pass
      - name: LowNodeUtilization
        args:
          thresholds: {cpu: 30, memory: 50}
          targetThresholds: {cpu: 75, memory: 80}
          metricsUtilization: {source: KubernetesMetrics}
          evictionLimits: {node: 2}
    plugins:
      balance:
        enabled: [LowNodeUtilization]
