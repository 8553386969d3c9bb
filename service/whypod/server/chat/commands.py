"""Parses what somebody typed after the slash command, such as `why api in prod at 2h ago`."""

import re
from dataclasses import dataclass
from enum import StrEnum

from whypod.advice.messages.cleanup import plain_typography, unquote
from whypod.advice.messages.paste import read_paste


class Verb(StrEnum):
    WHY = "why"
    PENDING = "pending"
    TAINTS = "taints"
    WHAT_IF = "whatif"
    HELP = "help"
    PASTE = "paste"


SHARE, NEXT_REPLICA = "share", "--next-replica"

_VERB = re.compile(r"(why|explain|pending|taints?|what[- ]?if|help|--help|-h)(?:\s+|\?*$)", re.IGNORECASE)
_VERBS = {"explain": Verb.WHY, "taint": Verb.TAINTS, "h": Verb.HELP}
_SHARE = re.compile(rf"^{SHARE}(?:\s+|$)|(?<!\S)--{SHARE}(?!\S)", re.IGNORECASE)
_NEXT_REPLICA = re.compile(rf"(?<!\S)({NEXT_REPLICA})(?!\S)")
_NODE = re.compile(r"(?<!\S)(?:--node[= ]|not on (?:node )?)(\S+)")
_FENCE = re.compile(r"```(?:(?:sh|bash|console|text|yaml|json)\n)?")
_INLINE_CODE = re.compile("(?<!`)`(?!`)")
_CLUSTER_FLAG = re.compile(r"(?<!\S)--(?:cluster|context)[= ](\S+)")
_NAMESPACE_FLAG = re.compile(r"(?<!\S)(?:-n|--namespace)[= ](\S+)")
# Not the `in` of a selector, which a parenthesis follows.
_IN = re.compile(r"(?<!\S)in ([^\s(]+)(?= (?:at|since) |\s*$)")
_LEADING_IN = re.compile(r"^in (\S+?):?(?!\S)")
_AT = re.compile(r"(?<!\S)at (.{1,100})$")
# The terminal's spellings. Everything is the default here.
_ALL_FLAG = re.compile(r"(?<!\S)(?:-A|--all-namespaces|--all-clusters)(?!\S) ?")
_TIME_FLAG = re.compile(r"(?<!\S)--(at|since)[= ]")
_QUESTION = re.compile(r"^(?:is|are) (?=\S)|(?<=\S) (?:still )?(?:pending|stuck|waiting)$")


@dataclass(frozen=True, slots=True)
class Command:
    """A parsed chat command. Its subject is what follows the verb, without the cluster, namespace and time."""

    verb: Verb
    subject: str = ""
    cluster: str | None = None
    namespace: str | None = None
    at: str | None = None
    shared: bool = False
    next_replica: bool = False
    """Whether `why` gives the causes and fixes for one more replica of a workload that has all its pods."""
    node: str | None = None
    """The node, or a part of its name, of which `why` says why the pod is not on it."""

    def __str__(self) -> str:
        """Returns a text that parses to this command again."""
        words = [
            SHARE if self.shared else "",
            "" if self.verb is Verb.PASTE else self.verb,
            self.subject,
            NEXT_REPLICA if self.next_replica else "",
            f"--node {self.node}" if self.node else "",
            f"--cluster {self.cluster}" if self.cluster else "",
            f"-n {self.namespace}" if self.namespace else "",
            f"at {self.at}" if self.at else "",
        ]
        return " ".join(filter(None, words))


def read_command(typed: str) -> Command:
    """Parses a command. A text without a verb is a pasted message, or else a name to ask `why` about."""
    text, shares = _SHARE.subn("", _as_typed(typed))
    text, cluster = _extract(_CLUSTER_FLAG, text)
    verb = Verb.WHY if text else Verb.HELP
    if match := _VERB.match(text):
        word = re.sub("[- ]", "", match[1].lower())
        verb, text = _VERBS.get(word) or Verb(word), text[match.end() :]
    if verb is Verb.WHY and _is_paste(text):
        text, leading = _extract(_LEADING_IN, text)
        return Command(Verb.PASTE, text, cluster or leading, shared=shares > 0)
    text, next_replica = _extract(_NEXT_REPLICA, unquote(text)) if verb is Verb.WHY else (unquote(text), None)
    text, namespace = _extract(_NAMESPACE_FLAG, text.rstrip("? \n")) if verb is not Verb.WHAT_IF else (text, None)
    text, node = _extract(_NODE, text) if verb is Verb.WHY else (text, None)
    text = _TIME_FLAG.sub(r"\1 ", _ALL_FLAG.sub("", text)).strip()
    text, trailing = _extract(_IN, text)
    text, at = _extract(_AT, text)
    subject = _QUESTION.sub("", " ".join(text.split())) if verb is Verb.WHY else text
    return Command(verb, subject, cluster or trailing, namespace, at, shares > 0, next_replica is not None, node)


def _as_typed(text: str) -> str:
    """Removes code marks, and undoes what autocorrection makes of quotes and of two dashes."""
    return plain_typography(
        re.sub("(?<!\\S)[\u2013\u2014](?=[a-z]{2})", "--", _FENCE.sub(" ", _INLINE_CODE.sub("", text)))
    ).strip()


def _is_paste(text: str) -> bool:
    if len(text.split()) < 3:
        return False
    paste = read_paste(text)
    return bool(paste.current) or paste.pod.name is not None or text.count("\n") > 1


def _extract(pattern: re.Pattern[str], text: str) -> tuple[str, str | None]:
    """Returns the text without the pattern's first match, and the match's group."""
    match = pattern.search(text)
    if match is None:
        return text.strip(), None
    return f"{text[: match.start()].rstrip(' ')}{text[match.end() :]}".strip(), match[1]
