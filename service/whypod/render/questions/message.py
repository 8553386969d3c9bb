"""The text of the `explain-message` question. Its own lines are made in `advice.messages.summary`."""

from whypod.advice.text.lines import Line, Style
from whypod.questions.message import MessageMeaning
from whypod.render.questions.footers import stale_lines


def meaning_lines(result: MessageMeaning, how_to_name_cluster: str = "name the cluster") -> list[Line]:
    hint = [Line(f"To have the nodes named, {how_to_name_cluster}.", Style.PARAGRAPH)] if result.lacks_cluster else []
    return [*result.summary_lines, *hint, *stale_lines(result.stale_clusters)]
