"""Parses what-if changes from kubectl commands, whole or shortened as in `taint node-1 key-`."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import replace
from itertools import dropwhile

from whypod.advice.text.phrases import excerpt
from whypod.advice.what_if.changes import NewNodes, NodeChange, NodeEdit, Scale
from whypod.core.errors import InvalidInputError
from whypod.kube.selectors import is_label_value, parse_selector
from whypod.kube.workloads import WORKLOAD_KINDS

EXAMPLES = (
    "taint pool=gpu dedicated=ml:NoExecute",
    "taint node-1 dedicated-",
    "label node-1 disk=ssd",
    "cordon node-1 node-2",
    "uncordon node-1",
    "drain -l topology.kubernetes.io/zone=eu-west-1a",
    "remove pool=spot",
    "scale deploy/api --replicas=20 -n shop",
    "add 3 nodes like node-1",
    "add 3 nodes to pool gpu",
)

_VERBS = ("taint", "label", "cordon", "uncordon", "drain", "remove", "add", "scale")
_NODE_WORDS = ("node", "nodes", "no")
_SEPARATORS = (";", "&&", "then", "and")
# These change how kubectl goes about it, and not what comes of it.
_IGNORED_SWITCHES = ("--overwrite", "--ignore-daemonsets", "--delete-emptydir-data", "--force", "--dry-run", "--wait")
_IGNORED_OPTIONS = ("--grace-period", "--timeout")
_ADD = re.compile(
    r"(?:(?:(?P<count>[0-9]{1,9})|an?|one) )?(?:more )?(?:nodes? )?"
    r"(?:like (?:node[ /])?(?!pool[ =/])(?P<like>\S+)|(?:(?:to|in|of|like) (?:pool[ =/])?|pool[ =/])(?P<pool>\S+))"
)
_SCALE_VERB = re.compile(r"((?:-n|--namespace)[ =]\S+ )?scale( .*)?", re.IGNORECASE)
_NAMESPACE_FLAG = re.compile(r"(?<!\S)(?:-n|--namespace)[ =](\S+)")
_REPLICAS = re.compile(r"(?<!\S)(?:--replicas[ =]|to )([0-9]{1,9})(?: replicas?)?(?!\S)")
_KIND_OF_WORD = {word: kind for kind in WORKLOAD_KINDS for word in (kind.lower(), f"{kind.lower()}s")} | {
    "deploy": "Deployment",
    "sts": "StatefulSet",
    "rs": "ReplicaSet",
    "rc": "ReplicationController",
    "ds": "DaemonSet",
}


def parse_changes(phrase: str) -> list[NodeChange]:
    """Parse a text, in which changes are separated by `;`, `then` or a new line."""
    groups: list[list[str]] = [[]]
    for word in _words(phrase):
        if word in _SEPARATORS:
            groups.append([])
        else:
            groups[-1].append(word)
    if not any(groups):
        raise InvalidInputError(f"Name a change, such as '{EXAMPLES[0]}' or '{EXAMPLES[3]}'.")
    return [_checked_change(words) for words in groups if words]


def as_phrase(words: Sequence[str]) -> str:
    """Join the words that a shell has split. One that begins with a verb is a whole change in quotes."""
    return " ".join(f"\n{each}\n" if " " in each and _begins_a_change(each) else shlex.quote(each) for each in words)


def _words(phrase: str) -> list[str]:
    lines = re.sub(r"\\\r?\n|(?:^|(?<=\s))#.*", " ", phrase).splitlines()
    lexer = shlex.shlex(" ; ".join(lines), posix=True, punctuation_chars=";&")
    lexer.whitespace_split, lexer.commenters = True, ""
    try:
        return list(lexer)
    except ValueError:
        raise InvalidInputError(f"A quote in {excerpt(phrase)!r} is not closed.") from None


def _begins_a_change(text: str) -> bool:
    return text.strip().partition(" ")[0].lower() in (*_VERBS, "delete", "kubectl")


def _checked_change(words: list[str]) -> NodeChange:
    try:
        change = _change(words)
        NodeEdit(change)
        parse_selector(change.selector or "")
    except InvalidInputError as error:
        raise InvalidInputError(f"In {excerpt(' '.join(words), 100)!r}: {error}") from None
    return change


def _change(words: list[str]) -> NodeChange:
    words = list(dropwhile(lambda word: word in ("$", "kubectl", "k"), words))
    if scale := _SCALE_VERB.fullmatch(" ".join(words)):
        return NodeChange(scale=_scale(" ".join(scale.groups(""))))
    rest, selector = _without_flags(words)
    verb = rest.pop(0).lower() if rest else ""
    verb = "remove" if verb == "delete" else verb
    if verb not in _VERBS:
        raise InvalidInputError(f"a change begins with one of: {', '.join(_VERBS)}.")
    if verb == "add":
        return NodeChange(add=_new_nodes(rest, selector))
    if rest and rest[0] in _NODE_WORDS:
        rest.pop(0)
    change, edits = _target(rest, selector)
    if verb in ("taint", "label"):
        if not edits:
            example = next(each for each in EXAMPLES if each.startswith(verb))
            raise InvalidInputError(f"name the nodes and then the {verb}, such as '{example}'.")
        return replace(change, taints=edits) if verb == "taint" else replace(change, labels=edits)
    if edits:
        raise InvalidInputError(f"{verb} takes only nodes, and {edits[0]!r} is none.")
    return replace(
        change, cordon=verb == "cordon", uncordon=verb == "uncordon", drain=verb == "drain", remove=verb == "remove"
    )


def _without_flags(words: list[str]) -> tuple[list[str], str | None]:
    """Split off the flags. Returns the other words and the selector, which is empty for --all."""
    rest, selector, remaining = [], None, iter(words)
    for word in remaining:
        flag, equals, value = word.partition("=")
        if flag in ("-l", "--selector"):
            selector = value if equals else next(remaining, "")
            if not selector.strip():
                raise InvalidInputError(f"{flag} needs a selector, such as pool=gpu.")
        elif word.startswith("-l"):
            selector = word[2:]
        elif word == "--all":
            selector = selector or ""
        elif flag in _IGNORED_OPTIONS:
            if not equals:
                next(remaining, None)
        elif not word.startswith("-"):
            rest.append(word)
        elif flag not in _IGNORED_SWITCHES:
            raise InvalidInputError(f"the flag {flag} cannot be tried. Leave it out.")
    return rest, selector


def _target(words: list[str], selector: str | None) -> tuple[NodeChange, tuple[str, ...]]:
    """Parse the choice of nodes. Also returns the taints or labels that follow it."""
    pool = None
    if selector is None and words:
        first = words[0]
        if first == "pool" and len(words) > 1:
            pool, words = words[1], words[2:]
        elif first.startswith(("pool=", "pool/")) and first[5:] and is_label_value(first[5:]):
            pool, words = first[5:], words[1:]
        elif "=" in first and ":" not in first:
            selector, words = first, words[1:]
    count = next((index for index, word in enumerate(words) if re.search(r"[=:]|-$", word)), len(words))
    names = tuple(re.sub("^(?:nodes?|no)/", "", name) for word in words[:count] for name in word.split(",") if name)
    if not names and selector is None and pool is None:
        raise InvalidInputError("name the nodes first: by name, as pool=NAME, or with -l SELECTOR.")
    if names and (selector is not None or pool is not None):
        raise InvalidInputError(f"the nodes are chosen already, and {names[0]!r} is no taint or label.")
    return NodeChange(node_names=names, selector=selector, pool=pool), tuple(words[count:])


def _scale(text: str) -> Scale:
    """Parse what follows `scale`: [NAMESPACE/][KIND/]NAME, a number of replicas, and perhaps -n NAMESPACE."""
    replicas, flag = _REPLICAS.search(text), _NAMESPACE_FLAG.search(text)
    *before, name = _NAMESPACE_FLAG.sub("", _REPLICAS.sub("", text, 1), 1).replace("/", " ").split() or ["-"]
    kind = _KIND_OF_WORD.get(before[-1].lower().removesuffix(".apps")) if before else None
    namespaces = {*(before[:-1] if kind else before), *([flag[1]] if flag else ())}
    if replicas is None or len(namespaces) > 1 or any(word.startswith("-") for word in (*before, name)):
        raise InvalidInputError(f"write '{EXAMPLES[-3]}' or 'scale shop/api to 20'.")
    return Scale(name=name, replicas=int(replicas[1]), kind=kind, namespace=next(iter(namespaces), None))


def _new_nodes(words: list[str], selector: str | None) -> NewNodes:
    match = _ADD.fullmatch(" ".join(words))
    if not match or selector is not None:
        raise InvalidInputError(f"write '{EXAMPLES[-2]}' or '{EXAMPLES[-1]}'.")
    return NewNodes(match["like"], match["pool"], int(match["count"] or 1))
