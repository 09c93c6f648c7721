# The two strategies that search the whole cluster.
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
profiles:
  - name: bench
    plugins:
      balance:
        enabled: [Rebalance, MakeRoom]
    pluginConfig:
      - name: MakeRoom
      - name: Rebalance
        args:
          thresholds: {cpu: 20, memory: 20}
          targetThresholds: {cpu: 70, memory: 70}
