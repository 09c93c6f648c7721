# Spread pods out again after a node or zone comes back, or after new nodes join.
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
maxNoOfPodsToEvictPerNode: 10
profiles:
  - name: spread
    pluginConfig:
      - name: DefaultEvictor
        args:
          minReplicas: 2 # moving a sole replica is downtime
          minPodAge: 10m
      - name: RemoveDuplicates
      - name: RemovePodsViolatingTopologySpreadConstraint
        args:
          constraints: [DoNotSchedule, ScheduleAnyway]
      - name: LowNodeUtilization
        args: # percentages of allocatable, by requests
          thresholds: {cpu: 30, memory: 30} # under both: the node can take pods
          targetThresholds: {cpu: 70, memory: 70} # over either: the node gives pods up
    plugins:
      balance:
        enabled:
          - RemovePodsViolatingTopologySpreadConstraint
          - RemoveDuplicates
          - LowNodeUtilization
