from pathlib import Path

import pytest

from tests.cli.client.asking import manifest, whypod
from tests.support.manual import example, examples
from tests.support.objects import deployment


@pytest.fixture(autouse=True)
def _files(sample, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("k8s").mkdir()
    manifest(Path("k8s/web.yaml"), deployment("web", None, replicas=2, cpu="100m", nodeSelector={"pool": "general"}))
    Path("nodes.graphql").write_text(*examples("text", "terminal.md"))


@pytest.mark.parametrize(
    "line", [line.split("  #")[0].strip() for block in examples("sh", "terminal.md") for line in block.splitlines()]
)
def test_example_runs(line):
    words, _, file = line.removeprefix("whypod ").partition(" < ")
    result = whypod(words, input=Path(file).read_text() if file else None)

    assert result.exit_code == 0, result.output
    assert result.stdout or Path("report.html").read_text().lower().startswith("<!doctype html>")


@pytest.mark.parametrize(
    "block",
    examples("console", "terminal.md") + examples("console", "walk-through.md"),
    ids=lambda block: block.split()[2],
)
def test_example_prints_what_is_shown(block):
    line, _, shown = block.partition("\n")

    assert whypod(line.removeprefix("$ whypod ")).stdout == shown


@pytest.mark.parametrize(("window", "has_the_stuck_deployment"), [("--month 2026-02", False), ("--since 7d", True)])
def test_the_walk_through_ends_with_the_report_that_it_describes(window, has_the_stuck_deployment):
    command = example("walk-through.md", "report").replace("--month 2026-02", window)

    assert whypod(command.removeprefix("whypod ")).exit_code == 0
    report = Path("report.html").read_text()
    assert "shop/storefront" in report
    assert ">Resources<" in report
    assert ("payments/api" in report) == has_the_stuck_deployment
