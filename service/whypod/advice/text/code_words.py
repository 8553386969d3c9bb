"""The words that people read for the code of a stage or a cause. Programs get the codes."""

_WORDS = {
    "NODE_AFFINITY": "Selector or affinity",
    "POD_ANTI_AFFINITY": "Pod anti-affinity",
    "NO_SCHEDULER": "No such scheduler",
    "NOT_BLOCKED": "Nothing in the way",
    "GATED": "Scheduling gate",
    "ORDERED_READY": "Earlier pod not ready",
    "BACKOFF": "Back-off",
    "LIMIT_RANGE": "LimitRange",
    "POD_SECURITY": "Pod Security",
    "MOUNT": "Volume mount",
    "ATTACH": "Volume attachment",
    "SANDBOX": "Pod sandbox",
    "KUBELET_REFUSED": "Refused by the kubelet",
}


def stage_words(code: str) -> str:
    return code.replace("_", " ").capitalize()


def cause_words(code: str) -> str:
    """The words for the cause of a wait or of a stage. Most are just those of the code."""
    return _WORDS.get(code) or stage_words(code)
