import random
import re
import textwrap

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.advice.messages.situation import RELEASES, recorded
from whypod.advice.messages import causes
from whypod.advice.messages.explanation import MessageExplanation
from whypod.advice.messages.paste import LONGEST_TEXT, read_paste
from whypod.advice.messages.summary import summarize_message
from whypod.advice.messages.wordings import PHRASES
from whypod.advice.taint_catalogue import TaintCatalogue
from whypod.core.errors import InvalidInputError
from whypod.kube.cluster import parse_release
from whypod.placement import reasons

MESSAGES = sorted({text for release in RELEASES for text in recorded(release)["messages"].values()})
OWN_CAUSES = {
    "port": causes.PORTS,
    "affinity": causes.POD_AFFINITY,
    "anti-affinity": causes.ANTI_AFFINITY,
    "foe": causes.EXISTING_ANTI_AFFINITY,
    "claim-far": causes.VOLUME_ELSEWHERE,
    "claim-local": causes.NO_VOLUME,
    "claim-missing": causes.CLAIM_MISSING,
    "claim-unbound": causes.CLAIM_UNBOUND,
}


def read(text):
    return read_paste(text).message


@pytest.mark.parametrize(
    ("reason", "meaning"),
    [
        ("invalid resource pools were encountered", causes.INVALID_POOLS),
        ("node declared features check failed - unsatisfied requirements: One, Other", causes.FEATURES),
    ],
)
def test_reasons_of_1_35(reason, meaning):
    message = read(f"0/3 nodes are available: 1 {reason}, 2 Insufficient cpu.")

    assert [(each.count, each.cause) for each in message.reasons] == [(1, meaning), (2, causes.RESOURCE)]


def listed(text):
    return [(reason.count, reason.phrase) for reason in read(text).reasons]


def filled(template):
    return re.sub(r"\{[a-z]+\}", "7", template).replace("{{", "{").replace("}}", "}")


@pytest.mark.parametrize("release", RELEASES)
def test_all_that_a_real_scheduler_wrote_is_understood(release):
    version = parse_release(release)
    for pod, text in recorded(release)["messages"].items():
        message = read(text)
        entries = [*message.reasons, *message.preemption]

        assert causes.UNKNOWN not in [reason.cause for reason in entries], text
        assert all(f"{reason.count or ''} {reason.phrase}".strip() in text for reason in entries), text
        assert len(re.findall(r"[:,] \d+ ", text)) == sum(reason.count is not None for reason in entries), text
        assert message.node_count == (6 if text.startswith("0/6") else None)
        assert bool(message.preemption) == ("preemption:" in text)
        assert (message.releases.since or version) <= version, text
        assert message.releases.before is None or version < message.releases.before, text
        if pod in OWN_CAUSES:
            assert OWN_CAUSES[pod] in [reason.cause for reason in message.reasons], text


@pytest.mark.parametrize("release", RELEASES)
def test_counts_are_those_of_the_situation(release):
    messages = recorded(release)["messages"]
    taints = {reason.taint: reason.count for reason in read(messages["port"]).reasons if reason.cause is causes.TAINT}
    short = {
        reason.slots["resource"]: reason.count for pod in ("big", "device") for reason in read(messages[pod]).reasons
    }

    named = {("node-role.kubernetes.io/control-plane", ""): 1, ("nvidia.com/gpu", "present"): 2}
    assert taints == ({None: 3} if release == "1.34.3" else named)
    assert short == {"cpu": 6, "memory": 6, "example.com/fpga": 6}


def test_every_reason_that_the_engine_can_predict_is_recognised():
    templates = [text for name, text in vars(reasons).items() if name.isupper() and isinstance(text, str) and text]

    assert reasons.PORTS in templates
    assert set(templates) <= {phrase.template for phrase in PHRASES}


def test_no_wording_is_taken_for_another():
    for phrase in PHRASES:
        text = filled(phrase.template)
        reason, last = read(f"0/9 nodes are available: 8 {text}, 1 Too many pods.").reasons

        assert (reason.count, reason.phrase, reason.cause, last.count) == (8, text, phrase.cause, 1)


# No release that runs here writes these. The phrases are from upstream source, and from public reports.
@pytest.mark.parametrize(
    ("text", "expected", "releases"),
    [
        (
            "0/5 nodes are available: 1 Insufficient pods, 1 node(s) had disk pressure, 1 node(s) were not ready, "
            "2 node(s) had taints that the pod didn't tolerate.",
            [causes.POD_LIMIT, causes.CONDITION, causes.CONDITION, causes.TAINT],
            "before 1.18",
        ),
        ("pod has unbound PersistentVolumeClaims (repeated 3 times)", [causes.CLAIM_UNBOUND], "of any release"),
        (
            "0/2 nodes are available: 2 cannot allocate all claims. still not schedulable, preemption: "
            "0/2 nodes are available: 2 Preemption is not helpful for scheduling.",
            [causes.DEVICES],
            "since 1.34",
        ),
        (
            "0/1 nodes are available: 1 node(s) had untolerated taint {a: b}. preemption: 0/1 nodes are available: "
            "1 Preemption is not helpful for scheduling..",
            [causes.TAINT],
            "since 1.24 and before 1.34.3",
        ),
    ],
)
def test_wordings_from_upstream_source(text, expected, releases):
    message = read(text)

    assert ([reason.cause for reason in message.reasons], str(message.releases)) == (expected, releases)


def test_unknown_phrases_are_kept_with_their_counts():
    text = (
        "0/9 nodes are available: 2 needs GPUs 0,1, or none. Ask example.com, 3 Insufficient cpu on socket, "
        "1 Too many pods, 3 quota {a: b} used up. preemption: 0/9 nodes are available: 9 no way."
    )

    assert listed(text) == [
        (2, "needs GPUs 0,1, or none. Ask example.com"),
        (3, "Insufficient cpu on socket"),
        (1, "Too many pods"),
        (3, "quota {a: b} used up"),
    ]
    assert [(reason.count, reason.phrase) for reason in read(text).preemption] == [(9, "no way")]


@pytest.mark.parametrize(
    "after", ["\nwhat now?", ".\nany idea?", ".\n2m Normal Pulled x", '"}', "..", "", ".\nThanks, 2 of us are stuck."]
)
@pytest.mark.parametrize("resource", ["cpu", "nvidia.com/mig-1g.5gb", "hugepages-2Mi"])
def test_resource_ends_where_the_message_does(resource, after):
    assert listed(f"0/3 nodes are available: 3 Insufficient {resource}{after}") == [(3, f"Insufficient {resource}")]


@pytest.mark.slow
def test_wrapping_at_any_width_changes_nothing():
    dice = random.Random(1)
    for width in range(1, 161):
        for text in dice.sample(MESSAGES, 6):
            newline = dice.choice(["\n", "\r\n", "\n      ", " \u2502\n\u2502 "])
            cut = newline.join(text[start : start + width] for start in range(0, len(text), width))

            assert read(cut) == read(text), cut
            assert read(newline.join(textwrap.wrap(text, width))) == read(text), (width, text)


def summary(text):
    return summarize_message(MessageExplanation(read_paste(text), TaintCatalogue()))


PIECES = st.one_of(
    st.sampled_from([filled(phrase.template) for phrase in PHRASES]),
    st.sampled_from(["0/3 nodes are available: ", "preemption: ", "Warning FailedScheduling 1s default-scheduler "]),
    st.sampled_from(["\nName: a\nNamespace: b\nNode: c\n", "\nTolerations:  ", "\nNode-Selectors: ", "op=Exists"]),
    st.sampled_from(["1 ", "0 ", ", ", ".", "\n", "{", "}", "\\", '"', "=", ":", "9" * 5000, "\u0663 ", "\ud800"]),
    st.text(max_size=5),
)


@pytest.mark.slow
@settings(max_examples=250)
@given(st.lists(PIECES, max_size=14).map("".join))
def test_no_text_crashes_it(text):
    assert summary(text).encode()


@pytest.mark.slow
@pytest.mark.parametrize(
    "unit",
    [" ", "\n", "\\", "1", "1\n", "a.", "1 a ", "Insufficient a", "0/1 nodes are available: ", "Name: a\n", "1s"],
)
def test_longest_repetitive_text_is_read(unit):
    """With a pattern that is not linear, this would not end."""
    opening = "Warning FailedScheduling 0/3 nodes are available: 1 Insufficient "

    assert "fit" in summary((opening + unit * LONGEST_TEXT)[:LONGEST_TEXT])


@pytest.mark.parametrize("lead", ["", "0/9 nodes are available: 9 Insufficient cpu. preemption: "])
def test_a_message_with_too_many_reasons_is_refused_and_not_cut(lead):
    def message(count):
        reasons = ", ".join(f"1 Insufficient example.com/r{n}" for n in range(count))
        return read_paste(f"{lead}0/{count} nodes are available: {reasons}.").message

    assert len(message(500).preemption if lead else message(500).reasons) == 500
    for count in (501, 5000):
        with pytest.raises(InvalidInputError, match="more than 500 reasons"):
            message(count)


def test_longer_text_is_refused():
    with pytest.raises(InvalidInputError, match="limit is 200,000"):
        read_paste("x" * (LONGEST_TEXT + 1))
