"""Tells chats and webhooks of stuck workloads and new taints. docs/notifications.md says when."""

from whypod.notify.notifier import check_rules
from whypod.notify.running import notifying

__all__ = ["check_rules", "notifying"]
