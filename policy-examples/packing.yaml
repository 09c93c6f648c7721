# Empty lightly used nodes, so that an autoscaler can remove them.
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
safeguards:
  schedulers:
    # Keep this line only if your scheduler really packs. The default one spreads, and would send the pods back.
    default-scheduler: MostAllocated
profiles:
  - name: packing
    pluginConfig:
      - name: DefaultEvictor
        args:
          minReplicas: 2 # a node that holds a sole replica is then left as it is
      - name: HighNodeUtilization
        args:
          thresholds: {cpu: 25, memory: 25} # empty a node that is under both
    plugins:
      balance:
        enabled: [HighNodeUtilization]
