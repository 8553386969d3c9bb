"""What Kubernetes would do with a pod, worked out on columns over all nodes at once. No I/O and no clock."""
