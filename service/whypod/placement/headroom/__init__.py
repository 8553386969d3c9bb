"""Counts how many more replicas of a workload get a node, by arithmetic over the nodes instead of pod by pod."""
