"""Measures whypod beside kube-scheduler. See docs/performance.md."""
