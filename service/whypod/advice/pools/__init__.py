"""A cluster's node pools, who may run in them, and the taints and tolerations that match nothing."""
