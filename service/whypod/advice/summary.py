"""An explanation in a few lines."""

from whypod.advice.explanation import Explanation
from whypod.advice.text import Line, Style, TextFormat, render
from whypod.advice.wording import counted, listed


def summarize(explanation: Explanation, text_format: TextFormat) -> str:
    case, evaluation = explanation.case, explanation.case.evaluation
    nodes = evaluation.scene.nodes
    fits = f"It fits on {evaluation.feasible_count} of {counted(len(nodes), 'node')}."
    lines = [Line(f"Pod {case.pod.full_name} in {case.context.cluster_name}: {fits}", Style.HEADLINE)]
    for group in evaluation.groups[:5]:
        causes = "; ".join(blocker.message for block, blocker in group.evidence if not block.echo)
        lines.append(Line(f"{listed(nodes.names(group.mask))}: {causes}", Style.DETAIL))
    return render(lines, text_format)
