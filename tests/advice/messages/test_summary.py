import pytest

from tests.advice.helpers import CONTEXT
from tests.support.objects import node, pod, state
from whypod.advice.messages.explanation import ClusterData, MessageExplanation
from whypod.advice.messages.paste import read_paste
from whypod.advice.messages.summary import summarize_message

DESCRIPTION = """Name:         p
Namespace:    default
Node:         <none>
Status:       Pending
Events:
  Type     Reason            Age  From               Message
  ----     ------            ---  ----               -------
  Warning  FailedScheduling  1m   default-scheduler  0/1 nodes are available: 1 node(s) had untolerated taint(s).
"""


def summary(*pods):
    cluster = ClusterData(state(node("a", taints=["team=x:NoSchedule"]), *pods), CONTEXT)
    return summarize_message(MessageExplanation(read_paste(DESCRIPTION), CONTEXT.taints, cluster))


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        (
            "0/1 nodes are available: 1 Insufficient cpu. no new claims to deallocate, "
            "preemption: found a potential placement for pod on node n-1, preempting 2 victims",
            "The scheduler makes room for it on node n-1",
        ),
        (
            'running "DynamicResources" filter plugin: node a: timed out trying to allocate devices',
            "gave up its search",
        ),
        ('running PreBind plugin "DynamicResources": device binding failed: claim=c, reason=X', "a device of claim c"),
        ('running PreBind plugin "DynamicResources": device binding timeout: claim=c', "did not become ready in time"),
    ],
)
def test_messages_of_1_36_and_1_37(message, expected):
    text = summarize_message(MessageExplanation(read_paste(message), CONTEXT.taints, None))

    assert expected in text
    assert "does not know" not in text


def test_the_advice_for_the_pod_that_was_found_comes_before_the_reading_of_the_message():
    text = summary(pod("p"))
    assert text.startswith("Pod default/p in prod waits.")
    assert text.index("tolerate team=x:NoSchedule") < text.index("says the scheduler")


def test_without_the_pod_the_message_leads():
    assert summary().startswith("The only node did not fit")
