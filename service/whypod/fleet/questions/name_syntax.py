"""Parses what people type for a name in a search: `api`, `payments/api`, `deploy/api`, `prod-eu/payments/api`."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from whypod.core.errors import InvalidInputError
from whypod.history.search import NODE, POD, POOL, NameSearch
from whypod.kube.kinds import KINDS
from whypod.kube.workloads import WORKLOAD_KINDS

LONGEST_TEXT = 600
SEARCHED_KINDS = (*sorted(WORKLOAD_KINDS), POD, NODE, POOL)

_SHORT_NAMES = {
    "cj": "CronJob",
    "dc": "DeploymentConfig",
    "deploy": "Deployment",
    "ds": "DaemonSet",
    "no": NODE,
    "po": POD,
    "rc": "ReplicationController",
    "ro": "Rollout",
    "rs": "ReplicaSet",
    "sts": "StatefulSet",
    "vcjob": "Job",
    "nodegroup": POOL,
    "nodepool": POOL,
    "nodepools": POOL,
}
# The custom kinds that Kueue manages. A list names them like any workload, so they can be typed like one.
_QUEUED_KINDS = (
    *("AppWrapper", "JAXJob", "JobSet", "MPIJob", "PaddleJob", "PyTorchJob", "RayCluster", "RayJob", "RayService"),
    *("SparkApplication", "TFJob", "TrainJob", "XGBoostJob"),
)
_SPELLINGS = _SHORT_NAMES | {
    kind.lower() + ending: kind for kind in (*SEARCHED_KINDS, *_QUEUED_KINDS) for ending in ("", "s")
}
_SEPARATORS = re.compile(r"\s*/\s*|\s+")
_WRAPPING = " \t\r\n\ufeff\u200b`'\"“”‘’"  # noqa: RUF001
_MOST_QUALIFIERS = 2


def parse_kind(text: str) -> str | None:
    """Returns the kind that kubectl would take a word for: `deploy`, `Deployments`, `deployments.v1.apps`."""
    word, _, group = text.lower().partition(".")
    kind = _SPELLINGS.get(word)
    if kind is None or not group:
        return kind
    known = KINDS.get("NodePool" if kind == POOL else kind)
    return kind if known and re.sub(r"^v\d\w*(\.|$)", "", group) == known.group else None


def read_kinds(texts: Collection[str]) -> frozenset[str]:
    kinds = {text: parse_kind(text) for text in texts}
    for text, kind in kinds.items():
        if kind is None:
            raise InvalidInputError(f"{text[:80]!r} is no kind to search for. Use {', '.join(SEARCHED_KINDS)}.")
    return frozenset(filter(None, kinds.values()))


def interpretations(
    text: str, clusters: Sequence[str], namespace: str | None, kinds: frozenset[str] | None
) -> list[NameSearch]:
    """Returns a search for each way to read a text. `staging/api` may name a cluster or a namespace."""
    if len(text) > LONGEST_TEXT:
        raise InvalidInputError(f"A name to search for has at most {LONGEST_TEXT} characters. Give only the name.")
    if not (typed := _normalized(text)):
        raise InvalidInputError("Give a name or a part of one, such as `api`, `payments/api` or `deploy/api`.")
    if not typed.isprintable():
        raise InvalidInputError("The name holds a control character. Type it again, without that.")
    start = NameSearch(typed, clusters, [namespace] if namespace else None, kinds)
    # A cluster's name may have slashes, as the contexts of EKS and OpenShift do.
    in_cluster = [
        replace(start, text=typed.removeprefix(prefix), clusters=[name])
        for name in clusters
        if typed.startswith(prefix := _SEPARATORS.sub("/", name.lower()) + "/")
    ]
    return [search for each in (start, *in_cluster) for search in (*_with_qualifiers(each), *_by_words(each))]


def with_a_word_less(text: str) -> list[str]:
    """Returns the text without each of its words in turn. What follows a typed slash is the name, and stays."""
    words = _normalized(text).split("/")
    if not 1 < len(words) <= _MOST_QUALIFIERS + 2:
        return []
    shorter = ([*words[:place], *words[place + 1 :]] for place in range(len(words) - ("/" in text)))
    return [joined for each in shorter if _normalized(joined := "/".join(each))]


def _normalized(text: str) -> str:
    """Returns the text in lower case, without quotes, and with one slash between its words."""
    return _SEPARATORS.sub("/", text.strip(_WRAPPING).lower()).lstrip("/")


def _with_qualifiers(search: NameSearch) -> Iterator[NameSearch]:
    """Yields each way to read the words before the name as a kind and a namespace."""
    *qualifiers, name = search.text.split("/")
    if not qualifiers:
        yield search
    elif len(qualifiers) <= _MOST_QUALIFIERS:
        search = replace(search, text=name)
        # The kind and the namespace come in either order, and either may be missing.
        first, second = (*qualifiers, None)[:2]
        for word, namespace in ((first, second), (second, first)):
            kind = word and parse_kind(word)
            if word is not None and not (kind and (search.kinds is None or kind in search.kinds)):
                continue
            if namespace is not None and search.namespaces is not None and namespace not in search.namespaces:
                continue
            yield replace(
                search,
                kinds=[kind] if kind else search.kinds,
                namespaces=search.namespaces if namespace is None else [namespace],
            )


def _by_words(search: NameSearch) -> Iterator[NameSearch]:
    """Yields the searches for a text's words: for all of them, and with the first that can be a kind taken as one."""
    search, words = replace(search, by_words=True), search.text.split("/")
    yield search
    for word in words:
        if (kind := parse_kind(word)) and (search.kinds is None or kind in search.kinds):
            words.remove(word)
            yield replace(search, text="/".join(words), kinds=[kind])
            return
