"""Finds the workloads that run now but could not come back, and words the cause and a fix."""
