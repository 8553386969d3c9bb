"""Types by which a text field says what it holds, so that `fleet.scope` can redact it.

Every text field of a fact, and of whatever else the store takes or returns, needs one. whypod does not start otherwise.
They are plain strings at run time, and do not change the stored format. For a field whose type is not one of the
aliases below, write `Annotated[TheType, Holds.SOMETHING]`, which stands for everything inside it.
"""

from enum import Enum, auto
from typing import Annotated


class Holds(Enum):
    """What a field holds. Some kinds are read together with another field of the same object, which is named."""

    PUBLIC = auto()
    """Nothing that a scope can hide: a uid, a key, a reason code, the name of a workload or of a pool."""
    NODE_NAME = auto()
    OBJECT_NAME = auto()
    """The name of an object of the `kind` beside it, which may be a node or a node's static pod."""
    MACHINE_NAME = auto()
    FIELD_MANAGER = auto()
    """A client's name in managedFields. Some end in `@` and the name of their host."""
    USER_NAME = auto()
    """A user's name in an audit log. Those of kubelets and other agents end in the name of their node."""

    TAINT_VALUE = auto()
    WITHHELD_TAINT_VALUE = auto()
    """A taint's real value while the `value` beside it is redacted. Otherwise it is empty."""
    TAINT_TEXT = auto()
    """A taint, written as key=value:Effect."""

    NODE_LABELS = auto()
    """The labels of nodes or volumes, or a selector or requirements on them."""
    NODE_LABEL_VALUE = auto()
    """The value of the node label with the `key` beside it."""
    NODE_SELECTOR_TEXT = auto()
    """A selector on node labels, as kubectl takes it."""
    NODE_LABEL_EDITS = auto()
    """Node labels to set or remove, as kubectl takes them."""
    NODE_CHANGE_VALUE = auto()
    """The value of the `attribute` beside it, which is a taint, a label or a state."""
    OBJECT_LABELS = auto()
    """The labels of pods, workloads or namespaces."""
    OBJECT_LABEL_VALUES = auto()
    """Values of such a label with the `key` beside it."""
    NAMESPACE_ANNOTATIONS = auto()

    CLUSTER_TEXT = auto()
    """Free text that some component of a cluster wrote. It may quote anything."""
    EVENT_MESSAGE = auto()
    """The free text of an Event with the `reason` beside it."""
    SCHEDULER_MESSAGE = auto()
    FAILURE_TEXT = auto()
    """Why whypod could not read from a cluster. It may quote the API server, or an object."""
    CAUSE_DETAIL = auto()
    """The detail of a wait's cause with the `code` beside it."""


Public = Annotated[str, Holds.PUBLIC]
NodeName = Annotated[str, Holds.NODE_NAME]
ObjectName = Annotated[str, Holds.OBJECT_NAME]
FieldManager = Annotated[str, Holds.FIELD_MANAGER]
UserName = Annotated[str, Holds.USER_NAME]
TaintValue = Annotated[str, Holds.TAINT_VALUE]
NodeLabels = Annotated[dict[str, str], Holds.NODE_LABELS]
NodeLabelValue = Annotated[str, Holds.NODE_LABEL_VALUE]
ObjectLabels = Annotated[dict[str, str], Holds.OBJECT_LABELS]
ClusterText = Annotated[str, Holds.CLUSTER_TEXT]
SchedulerMessage = Annotated[str, Holds.SCHEDULER_MESSAGE]
FailureText = Annotated[str, Holds.FAILURE_TEXT]
