"""Why a pod is pending, where it could run, and which taint stood where, when."""
