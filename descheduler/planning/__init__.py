"""Pure functions from a policy and a cluster to a plan, an explanation or a capacity."""
