"""Kubernetes facts as small frozen structs, and reading them from what the API serves. No I/O and no clock."""
