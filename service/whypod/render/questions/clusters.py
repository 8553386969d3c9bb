"""The text of the `clusters` question: a line for each cluster, with the age of its data."""

from whypod.advice.text.lines import Line
from whypod.questions.clusters import Clusters


def cluster_lines(result: Clusters) -> list[Line]:
    lines = [
        Line(
            f"{each.name}: as of {each.as_of or 'never'}{f', stale: {each.stale_reason}' if each.stale_reason else ''}"
        )
        for each in result.items
    ]
    return lines or [Line("There is no cluster.")]
