import pytest

from whypod.server.chat.commands import Command, Verb, read_command

MESSAGE = "0/3 nodes are available: 3 node(s) didn't match Pod's node affinity/selector."


@pytest.mark.parametrize(
    ("typed", "command"),
    [
        ("", Command(Verb.HELP)),
        ("help?", Command(Verb.HELP)),
        ("api", Command(Verb.WHY, "api")),
        ("whyd-server", Command(Verb.WHY, "whyd-server")),
        ("share-service", Command(Verb.WHY, "share-service")),
        ("Why is `payments/api` still pending?", Command(Verb.WHY, "payments/api")),
        ("why is api pending in prod-eu?", Command(Verb.WHY, "api", "prod-eu")),
        ("why api -n payments \u2014context prod-eu", Command(Verb.WHY, "api", "prod-eu", "payments")),
        ("share why api in prod-eu at 2h ago", Command(Verb.WHY, "api", "prod-eu", at="2h ago", shared=True)),
        ("why api at 2h ago in prod-eu", Command(Verb.WHY, "api", "prod-eu", at="2h ago")),
        ("why api --at=10m --context lab", Command(Verb.WHY, "api", "lab", at="10m")),
        ("why is api-1 not on gpu-3 in lab?", Command(Verb.WHY, "api-1", "lab", node="gpu-3")),
        ("pending -A --all-clusters", Command(Verb.PENDING)),
        ("taints gpu --since 2d", Command(Verb.TAINTS, "gpu since 2d")),
        ("pending prod-eu --share", Command(Verb.PENDING, "prod-eu", shared=True)),
        ("taints gpu in prod-us since 2d", Command(Verb.TAINTS, "gpu since 2d", "prod-us")),
        ("what if drain -l \u201czone in (a,b)\u201d", Command(Verb.WHAT_IF, 'drain -l "zone in (a,b)"')),
        ("whatif ```sh\ncordon a\ndrain b\n``` in lab", Command(Verb.WHAT_IF, "cordon a\ndrain b", "lab")),
        ("```" + MESSAGE.replace("'", "\u2019") + "```", Command(Verb.PASTE, MESSAGE)),
        (f"why in lab: {MESSAGE}", Command(Verb.PASTE, MESSAGE, "lab")),
    ],
)
def test_a_command_is_read_and_can_be_written_again(typed, command):
    assert read_command(typed) == command
    assert read_command(str(command)) == command
