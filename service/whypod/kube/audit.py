"""What whypod keeps of the API server's audit log: who wrote which version of a node."""

import zlib
from dataclasses import dataclass
from typing import NamedTuple

from whypod.core.time import Millis
from whypod.kube.text_types import ClusterText, Public, UserName

DELETED = "deleted"
"""Stands for the version in which a node was deleted. The response to a deletion has only the node's uid."""

# The bits of `NodeWrite.fields`. They are part of the stored format.
TAINTS, UNSCHEDULABLE = 1, 2
ALL_FIELDS = 2**62 - 1
ALL_LABELS = ALL_FIELDS - TAINTS - UNSCHEDULABLE
SAW_OLD_NODE = 2**62
"""Set if the request was made from the node as it was before, so that it cannot be a later repetition."""
_LABEL_BITS = ALL_LABELS.bit_count()


def label_bit(key: str) -> int:
    """The bit that stands for a label. Keys share bits, which at worst leaves a change without a name."""
    return 4 << zlib.crc32(key.encode(errors="replace")) % _LABEL_BITS


@dataclass(frozen=True, slots=True)
class Actor:
    """Who made a change, with what client and when."""

    user: UserName
    """The name that the request was authorized as. Under impersonation, it is the impersonated one."""
    real_user: UserName | None
    """Who was behind that name: the impersonator or, on EKS, the IAM identity."""
    client: ClusterText | None
    """The first word of the User-Agent. Some clients put their node's name there, so it is free text."""
    at: Millis
    confirmed: bool = True
    """False if the request would look the same had it only repeated a change whose own request the log lacks."""

    def __str__(self) -> str:
        return describe_user(self.user, self.real_user, confirmed=self.confirmed)


def describe_user(user: str, real_user: str | None, *, confirmed: bool) -> str:
    return (f"{real_user} as {user}" if real_user else user) + ("" if confirmed else " (unconfirmed)")


class NodeWrite(NamedTuple):
    """A successful request to write a node. One that changed nothing has the version of the write before it."""

    node_uid: Public
    version: Public
    received_micros: int
    answered_micros: int
    fields: int
    """A bit for each field that the request could have changed, and `SAW_OLD_NODE`."""
    user_name: UserName
    real_user_name: UserName | None
    client: ClusterText | None
