# Clear away pods that have failed, keep crashing, or never got started.
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
profiles:
  - name: clean-up
    pluginConfig:
      - name: DefaultEvictor
        args:
          podProtections:
            defaultDisabled: [FailedBarePods] # a failed pod may go even if nothing owns it
      - name: RemoveFailedPods
        args:
          minPodLifetimeSeconds: 86400 # counted from creation
          excludeOwnerKinds: [Job] # Jobs keep failed pods for their logs
      - name: RemovePodsHavingTooManyRestarts
        args:
          podRestartThreshold: 50
          includingInitContainers: true
          states: [CrashLoopBackOff] # not those that have since recovered
      - name: PodLifeTime
        args:
          maxPodLifeTimeSeconds: 3600
          states: [ContainerCreating, CreateContainerError]
    plugins:
      deschedule:
        enabled: [RemoveFailedPods, RemovePodsHavingTooManyRestarts, PodLifeTime]
