"""How many more replicas of a workload would run, on the present nodes and with the autoscalers' growth."""
