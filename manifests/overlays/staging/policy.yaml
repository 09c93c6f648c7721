# Staging: even out the load, and clear away pods that failed over an hour ago.
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
profiles:
  - name: balance
    pluginConfig:
      - name: DefaultEvictor
        args:
          minReplicas: 2
      - name: RemoveDuplicates
      - name: LowNodeUtilization
        args:
          thresholds: {cpu: 30, memory: 30}
          targetThresholds: {cpu: 60, memory: 60}
    plugins:
      balance:
        enabled: [RemoveDuplicates, LowNodeUtilization]
  - name: clean-up
    pluginConfig:
      - name: RemoveFailedPods
        args:
          minPodLifetimeSeconds: 3600
    plugins:
      deschedule:
        enabled: [RemoveFailedPods]
