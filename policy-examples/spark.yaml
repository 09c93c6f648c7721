# Share a cluster between Spark applications, by the pools of a fairscheduler.xml.
# Name each application's pool on its executors: --conf spark.kubernetes.executor.label.spark-pool=production
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
profiles:
  - name: spark
    pluginConfig:
      - name: DefaultEvictor
        args:
          podProtections:
            defaultDisabled: [PodsWithLocalStorage] # executors keep scratch data in an emptyDir
          labelSelector: # ...so nothing else may be evicted. An executor's owner, its driver pod, replaces it
            matchLabels: {spark-role: executor}
      - name: PoolFairness
        args:
          schedulingMode: FAIR
          allocationFile: fairscheduler.xml # from this file's folder
          poolLabel: spark-pool
          starvationTimeout: 5m
    plugins:
      balance:
        enabled: [PoolFairness]
