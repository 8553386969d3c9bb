import json
import re

from click.testing import CliRunner

from tests.support.objects import node
from whypod.cli import main


def whypod(*arguments, **options):
    return CliRunner().invoke(main, arguments, catch_exceptions=False, **options)


def import_old_dumps(**options):
    for day in (1, 2, 3):
        at = f"--at=2020-03-0{day}T12:00:00Z"
        whypod("import", "-", "--cluster=lab", at, input=json.dumps(node(f"node-{day}")), **options)


def test_old_dumps_stay_unless_asked():
    import_old_dumps()

    assert "because an old dump was imported" in whypod("prune").stdout
    assert re.fullmatch(
        r"lab: deleted [1-9]\d* rows. Its detail begins at 2020-03-03T00:00:00.000Z.\n",
        whypod("prune", "--old-imports", "--cluster=lab").stdout,
    )


def test_dumps_that_were_within_the_detail_period_are_pruned_once_they_are_not():
    long = {"WHYPOD_DETAIL_DAYS": "36500"}
    import_old_dumps(env=long)

    assert "begins at 2020-03-01T12:00:00.000Z" in whypod("prune", env=long).stdout
    assert "begins at 2020-03-03T00:00:00.000Z" in whypod("prune").stdout


def test_unknown_cluster_is_an_error():
    result = whypod("prune", "--cluster=lab")

    assert result.exit_code == 1
    assert "There is no cluster 'lab'." in result.stderr
