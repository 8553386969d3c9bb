"""What people in a channel get."""

import re
from pathlib import Path

import pytest
import yaml
from slack_sdk.models.blocks import Block

from tests.server.chat.senders import buttons_of, integrations, slack_command, slack_press, text_of
from tests.support.manual import PAGES
from tests.support.objects import deployment, node, pod, pod_of
from tests.support.service import NOW, Client, put
from whypod.advice.what_if.commands import parse_changes
from whypod.core.time import MINUTE
from whypod.settings import load_settings

ROOT = Path(__file__).parents[3]
MANUAL = PAGES["chat.md"]
EXPECTED = {
    "why payments/api": "its effect is NoExecute, the taint's is NoSchedule",
    "recommender": "Deployment ml/recommender in prod-us: 2 pods have waited",
    "why api in prod-eu at 10m ago": "3 pods have waited up to 4 min",
    "why shop/checkout in prod-eu --next-replica": "for one more replica",
    "why queue-0 in prod-eu not on 10-42-1": "does not fit: nodeSelector asks for pool=data",
    "pending": "• Deployment payments/api in prod-eu: 3 pods for 14 min.",
    "pending prod-eu -n payments": "*1 workload waits in the namespace payments of prod-eu.*",
    "taints gpu 30d": "nvidia.com/gpu=present:NoSchedule on 3 of 3 nodes",
    "whatif taint pool=gpu dedicated=ml:NoExecute": "Changing 3 nodes in prod-us evicts",
    "0/3 nodes are available: 3 Insufficient cpu.": "The pod requests more cpu than the node has left",
    "in staging 0/3 nodes are available: 3 Insufficient cpu.": "staging no longer matches the message",
    "share pending": "workloads wait",
    "help": "/whypod whatif",
}


@pytest.mark.parametrize("typed", re.findall(r"^\| `/whypod (.*?)` \|", MANUAL, re.MULTILINE))
def test_the_manuals_commands(say, typed):
    message = say(typed)

    assert EXPECTED[typed] in text_of(message)
    assert message["response_type"] == ("in_channel" if typed.startswith("share") else "ephemeral")
    for block in Block.parse_all(message["blocks"]):
        block.validate_json()


def test_the_manuals_changes_and_settings_are_read(tmp_path, monkeypatch):
    changes = re.findall(r"^\| `(.*?)` \|", MANUAL.partition("### Changes")[2].partition("\n## ")[0], re.MULTILINE)
    (tmp_path / "config.yaml").write_text(re.search(r"```yaml\n(.*?)```", MANUAL, re.DOTALL)[1])
    for name, value in re.findall(r"^export (\w+)=(.*)", MANUAL, re.MULTILINE):
        monkeypatch.setenv(name, f"{value}\n")

    assert len(parse_changes("\n".join(changes))) == 9
    assert (
        load_settings(str(tmp_path / "config.yaml")).chat["payments-team"].secret.get_secret_value()
        == "the-commands-token"
    )


def test_an_answer_links_to_its_page(say, client):
    link = "https://whypod.example.com/workload?cluster=prod-eu&namespace=payments&kind=Deployment&name=api"

    assert buttons_of(say("why api"))["Open in whypod"]["url"] == link
    assert say("why api", "mattermost")["text"].endswith(f"[Open in whypod](<{link}>)")
    assert client.request("GET", link.removeprefix("https://whypod.example.com")).status_code == 200


def test_slack_offers_buttons_for_an_ambiguous_name_and_one_to_share(say, client, receiver):
    def press(button):
        response = client.request("POST", "/chat/slack/interaction", **slack_press(button, receiver))
        assert (response.status_code, response.content) == (200, b"")
        return receiver.received.pop().json if receiver.received else None

    choices = buttons_of(say("taints payments 1h"))
    assert list(choices) == [f"Pool payments in {name}" for name in ("prod-eu", "prod-us", "staging")]

    chosen = press(choices["Pool payments in prod-eu"])
    assert (chosen["response_type"], chosen["replace_original"]) == ("ephemeral", True)
    assert text_of(chosen).endswith(
        "Since 11:00 UTC, newest first:\n"
        "• 11:44 UTC: Taint dedicated=payments:NoSchedule was added to 12 nodes of pool payments"
        " by platform-admin@example.com with kubectl-taint"
    )
    assert press(buttons_of(chosen)["Open in whypod"]) is None

    shared = press(buttons_of(chosen)["Share with the channel"])
    assert (shared["response_type"], shared["replace_original"], shared["delete_original"]) == (
        "in_channel",
        False,
        True,
    )
    assert text_of(shared) == f"{text_of(chosen)}\n\nShared by oncall."


def test_mattermost_offers_commands_to_copy_and_shares_only_the_answer(say):
    question = say("share whatif cordon pool=payments", "mattermost")
    commands = re.findall(r"^/why (.*)", question["text"], re.MULTILINE)
    answer = say(commands[0], "mattermost")

    assert (question["response_type"], len(commands)) == ("ephemeral", 3)
    assert answer["response_type"] == "in_channel"
    assert answer["text"].startswith("**Changing 12 nodes in prod-eu evicts no pod.**")


@pytest.mark.parametrize(
    ("typed", "start"),
    [
        ("why paymnts", "Took 'paymnts' for prod-eu/payments/deployment/api, assuming a typo."),
        ("why is Payment API pending?", "Took 'Payment API' for prod-eu/payments/deployment/api."),
        ("taints paymnts in prod-eu", "Took 'paymnts' for prod-eu/pool/payments, assuming a typo."),
    ],
)
def test_a_reply_begins_with_what_a_loose_name_was_taken_for(say, typed, start):
    assert text_of(say(typed)).startswith(start)


@pytest.mark.parametrize(
    ("typed", "words"),
    [
        ("share why uuu", "There is no workload, pod or node like 'uuu'"),
        ("why", "Add a name, as in: /whypod why payments/api"),
        ("why shop/recommender", "Did you mean prod-us/ml/deployment/recommender?"),
        ("pending prod-ue", "Did you mean 'prod-"),
        ("why api in nowhere", "There is no cluster 'nowhere'"),
        ("taints gpu lately", "'lately' is not a time"),
        ("whatif reboot node-1", "a change begins with one of"),
        ("whatif drain pool=gpus in prod-us", "No node is in a pool 'gpus'"),
    ],
)
def test_a_mistake_is_told_to_the_asker_alone(say, typed, words):
    message = say(typed)

    assert words in text_of(message)
    assert (message["response_type"], buttons_of(message)) == ("ephemeral", {})


def test_a_paste_reads_the_same_after_slack_has_dressed_it_up(say):
    plain = (
        "0/5 nodes are available: 2 node(s) had untolerated taint {node.kubernetes.io/unreachable: }, "
        "3 node(s) didn't match Pod's node affinity/selector."
    )
    key = "node.kubernetes.io/unreachable"
    dressed = "&gt; ```" + plain.replace(key, f"<http://{key}|{key}>").replace("'", "\u2019") + "```"

    assert key in text_of(say(plain))
    assert text_of(say(dressed)) == text_of(say(plain))


def test_a_pasted_json_log_line_keeps_its_escaped_quotes(say):
    line = (
        r'{"level":"ERROR","message":"could not schedule pod","commit":"abc",'
        r'"error":"incompatible with nodepool \"gpu\", daemonset overhead={\"cpu\":\"1\"}, did not tolerate a=b"}'
    )
    answer = text_of(say(f"```{line}```"))

    assert "From Karpenter" in answer
    assert "NodePool gpu: The pod does not tolerate the taint a=b" in answer
    assert "does not know" not in answer


def test_a_paste_that_names_a_pod_finds_its_cluster(say, client):
    [found] = client.query(
        '{pendingPods(filter: {namespaces: ["payments"]}, first: 1) {items {name explanation {predictedMessage}}}}'
    )["pendingPods"]["items"]
    typed = f"Warning FailedScheduling pod/{found['name']} {found['explanation']['predictedMessage']}"
    message = say(typed)

    assert f"cluster=prod-eu&namespace=payments&name={found['name']}" in buttons_of(message)["Open in whypod"]["url"]
    assert "patch deployment api" in text_of(message)


def test_an_integration_sees_only_its_scope(say, sample, receiver):
    team = Client(sample, chat=integrations(receiver, "ml"), scopes={"ml": {"namespaces": ["ml"]}})

    assert text_of(say("pending", to=team)).startswith("*3 workloads wait.*\n• Deployment ml/recommender")
    assert "There is no workload" in text_of(say("why payments/api", to=team))


def test_mentions_in_a_label_or_a_command_stay_text(say, store, receiver):
    put(store, "lab", NOW - MINUTE, node("n"), pod("loud", nodeSelector={"team": "<!channel> @all @here [x](y)"}))
    lab = Client(store, chat=integrations(receiver))

    for typed in ("why loud", "pending", "why &lt;!channel&gt;@all"):
        slack, mattermost = say(typed, to=lab), say(typed, "mattermost", to=lab)
        prose = re.sub(r"(?s)```.*?```", "", mattermost["text"])
        assert "&lt;!channel&gt;" in text_of(slack)
        assert "<" not in text_of(slack) + slack["text"]
        assert all(block["text"]["verbatim"] for block in slack["blocks"] if block["type"] == "section")
        assert "@\u200ball" in prose
        assert not re.search(r"@\w|<!channel>|\[x\]\(", prose)
        assert mattermost["skip_slack_parsing"] is True


def test_many_choices_and_long_lists_are_cut(say, store, receiver):
    workloads = [deployment("api", f"team-{number}", cpu="99") for number in range(30)]
    put(store, "lab", NOW - MINUTE, node("n"), *workloads, *(pod_of(each, "api-1") for each in workloads))
    lab = Client(store, chat=integrations(receiver))
    question = say("api", to=lab)

    assert len(buttons_of(question)) == 10
    assert "10 of 30 choices" in text_of(question)
    assert text_of(say("pending", to=lab)).endswith("10 of 30 are shown.")
    assert text_of(say("why api in team-17", to=lab)).startswith("*Deployment team-17/api in lab")


def test_the_slack_app_manifest_points_at_the_routes(client, receiver):
    manifest = yaml.safe_load((ROOT / "deploy" / "slack-app-manifest.yaml").read_text())
    [command], interactivity = manifest["features"]["slash_commands"], manifest["settings"]["interactivity"]
    paths = [url.removeprefix("https://whypod.example.com") for url in (command["url"], interactivity["request_url"])]

    answer = client.request("POST", paths[0], **slack_command("pending", receiver)).json()
    client.request("POST", paths[1], **slack_press(buttons_of(answer)["Share with the channel"], receiver))

    assert [each.json["response_type"] for each in receiver.received] == ["in_channel"]
    assert interactivity["is_enabled"]
    assert manifest["oauth_config"]["scopes"] == {"bot": ["commands"]}


@pytest.mark.parametrize(
    ("typed", "answer"),
    [
        ("pending in payments", "1 workload waits in the namespace payments."),
        ("pending -n paymnets", "No workload waits in the namespace paymnets."),
        ("pending moon", "There is no cluster 'moon'. Choose among: prod-eu, prod-us or staging."),
        ("pending -l app=api", "There is no flag '-l' here."),
        ("whatif drain nowhere in staging", "There is no node 'nowhere'."),
    ],
)
def test_a_slip_is_understood_or_named(say, typed, answer):
    assert answer in text_of(say(typed))
