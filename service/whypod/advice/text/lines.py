"""Renders styled lines as plain text, Markdown or Slack text, escaping whatever came from a cluster."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum


class TextFormat(Enum):
    PLAIN = "plain"
    MARKDOWN = "markdown"
    SLACK = "slack"


class Style(Enum):
    HEADLINE = "headline"
    PARAGRAPH = "paragraph"
    """The first line after a blank one."""
    LINE = "line"
    DETAIL = "detail"
    COMMAND = "command"


@dataclass(frozen=True, slots=True)
class Line:
    """One line of output. Its text holds no markup, so all of it can be escaped."""

    text: str
    style: Style = Style.LINE


# Line breaks, terminal escapes, the marks that reorder text, and the invisible tags that a language model would read.
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\U000e0000-\U000e007f]+")
_MARKDOWN_SPECIAL = re.compile(r"[\\`*_\[\]<>~|&$@#]|:(?=//|[a-z0-9_+-]+:)|(?<=www)\.|^[-+=]|(?<=\d)[.)](?= |$)")
_SLACK_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
# Slack has no escape for its formatting marks. It ignores one with a zero-width space on its inner side.
_SLACK_MARK = re.compile(r"`|(?<![A-Za-z0-9])[*_~]|[*_~](?![A-Za-z0-9])|@(?=here|channel|everyone)")
_ZERO_WIDTH = "\u200b"


def render(lines: Sequence[Line], text_format: TextFormat) -> str:
    renderer = {TextFormat.PLAIN: _plain, TextFormat.MARKDOWN: _markdown, TextFormat.SLACK: _slack}[text_format]
    rendered: list[str] = []
    for previous, line in zip([None, *lines], lines, strict=False):
        # In Markdown, a line without a blank one before it would run on, or join the list above.
        runs_on = text_format is TextFormat.MARKDOWN and line.style is Style.LINE
        if previous and (line.style in (Style.HEADLINE, Style.PARAGRAPH) or runs_on):
            rendered.append("")
        rendered.append(renderer(_CONTROL.sub(" ", line.text), line.style))
    return "\n".join(rendered)


def _plain(text: str, style: Style) -> str:
    return f"  {text}" if style in (Style.DETAIL, Style.COMMAND) else text


def _markdown(text: str, style: Style) -> str:
    if style is Style.COMMAND:
        fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
        return f"{fence}sh\n{text}\n{fence}"
    text = _MARKDOWN_SPECIAL.sub(lambda match: f"\\{match[0]}", text)
    return {Style.HEADLINE: f"**{text}**", Style.DETAIL: f"- {text}"}.get(style, text)


def _slack(text: str, style: Style) -> str:
    text = text.translate(_SLACK_ENTITIES)
    if style is Style.COMMAND:
        return f"```{text.replace('`', f'{_ZERO_WIDTH}`{_ZERO_WIDTH}')}```"
    text = _SLACK_MARK.sub(lambda match: f"{_ZERO_WIDTH}{match[0]}{_ZERO_WIDTH}", text)
    return {Style.HEADLINE: f"*{text}*", Style.DETAIL: f"• {text}"}.get(style, text)
