"""What only a real process shows: its imports, its terminal, its pipe and its shell."""

import os
import re
import subprocess
import sys

import pytest

from tests.cli.client.asking import kubeconfig, on_terminal, whypod
from tests.support.service import WHYPOD

pytestmark = pytest.mark.slow

COLOUR = re.compile(r"\x1b\[[0-9;]*m")
ENGINE = {"strawberry", "graphql", "sqlalchemy", "numpy", "kubernetes", "starlette"}


def imported(*runs):
    script = (
        "import sys\nfrom whypod.cli import main\n"
        f"for words in {runs!r}:\n    assert not main(words.split(), standalone_mode=False), words\n"
        "print(*{name.partition('.')[0] for name in sys.modules})"
    )
    pod = "{kind: Pod, apiVersion: v1, metadata: {name: p}, spec: {containers: [{name: a, image: a}]}}"
    done = subprocess.run([sys.executable, "-c", script], input=pod, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return set(done.stdout.splitlines()[-1].split())


def test_help_imports_nothing_heavy():
    assert not imported("--help", "check --help") & {*ENGINE, "pydantic", "httpx", "rich", "yaml", "msgspec"}


def test_asking_a_server_imports_neither_the_engine_nor_the_store(sample):
    modules = imported(
        "why payments/api",
        "pending",
        "taints",
        "check - --allow-stale",
        "what-if cordon pool=web --cluster prod-eu",
        "report --since 2026-03-01 --cluster staging",
        "query {clusters{name}}",
    )

    assert "httpx" in modules
    assert not modules & {*ENGINE, "structlog", "rich"}


def test_why_not_a_node(sample):
    answer = whypod("why prod-eu/data/queue-0 --node 10-42-1")

    assert "does not fit: nodeSelector asks for pool=data" in answer.stdout
    assert (answer.exit_code, whypod("why prod-eu/data/queue-0 --node nowhere").exit_code) == (0, 1)


def test_a_terminal_gets_colour_and_wrapped_prose_but_whole_commands(sample):
    shown = on_terminal("why payments/api", 60)
    [command] = [line for line in whypod("why payments/api").stdout.splitlines() if line.startswith("  kubectl")]

    assert COLOUR.search(shown)
    assert [line for line in COLOUR.sub("", shown).splitlines() if len(line) > 60] == [command]


def test_no_color_leaves_a_table_that_fits(sample):
    shown = on_terminal("pending --cluster prod-eu", 80, NO_COLOR="1")

    assert "\x1b" not in shown
    assert "dedicated=payments:NoSchedule" in shown
    assert max(map(len, shown.splitlines())) <= 80


def test_a_closed_pipe_is_no_traceback(sample):
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run([WHYPOD, "query", "{clusters{name}}"], stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)

    assert (done.returncode, done.stderr) == (141, b"")


def test_bash_completes_contexts(tmp_path, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", kubeconfig(tmp_path / "kubeconfig", "eu", eu="", us=""))
    monkeypatch.setenv("PATH", str(WHYPOD.parent), prepend=os.pathsep)
    script = """source <(whypod completion bash)
    COMP_WORDS=(whypod why --context u) COMP_CWORD=3
    _whypod_completion whypod; echo "${COMPREPLY[@]}" """

    assert subprocess.run(["bash", "--norc", "-c", script], capture_output=True, text=True).stdout == "us\n"


@pytest.mark.parametrize(("shell", "registration"), [("zsh", "#compdef whypod"), ("fish", "--command whypod")])
def test_other_shells_get_their_scripts(shell, registration):
    assert registration in whypod(f"completion {shell}").stdout
