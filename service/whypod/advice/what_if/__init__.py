"""What would follow from changes to nodes, and what follows from the NoExecute taints that stand."""
