"""Reads audit logs and the posts of the audit webhook, to learn who wrote each version of a node."""
