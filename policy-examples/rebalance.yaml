# Bring nodes into a band with the least disruption, by weighing all moves at once.
# Needs the package's "solver" extra.
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
maxNoOfPodsToEvictTotal: 50
profiles:
  - name: rebalance
    pluginConfig:
      - name: DefaultEvictor
        args:
          minReplicas: 2 # moving a sole replica is downtime
      - name: Rebalance
        args: # percentages of allocatable, by requests
          thresholds: {cpu: 40, memory: 40}
          targetThresholds: {cpu: 75, memory: 75}
    plugins:
      balance:
        enabled: [Rebalance]
