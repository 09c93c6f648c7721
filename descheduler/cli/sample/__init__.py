"""The cluster and the policy of `descheduler demo`."""
