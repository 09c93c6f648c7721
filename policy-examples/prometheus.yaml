# Relieve nodes by any figure that Prometheus has.
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
metricsProviders:
  - source: Prometheus
    prometheus:
      url: http://prometheus.monitoring.svc:9090
profiles:
  - name: cpu-pressure
    pluginConfig:
      - name: DefaultEvictor
        args:
          minReplicas: 2 # moving a sole replica is downtime
      - name: LowNodeUtilization
        args:
          thresholds: {MetricResource: 10}
          targetThresholds: {MetricResource: 40}
          metricsUtilization:
            source: Prometheus
            prometheus:
              # One value from 0 to 1 for each node, with the node's name in the label "instance".
              query: avg by (instance) (rate(node_pressure_cpu_waiting_seconds_total[5m]))
    plugins:
      balance:
        enabled: [LowNodeUtilization]
