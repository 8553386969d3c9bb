import json
import re
from pathlib import Path

import pytest

from tests.support.service import MINUTE, NOW, Client
from whypod.kube.base import format_time
from whypod.store import Store

ROOT = Path(__file__).parents[2]
EXAMPLES = re.findall(r"```graphql\n(.*?)```", (ROOT / "docs" / "graphql.md").read_text(), re.DOTALL)


@pytest.fixture(scope="module")
def sample(sample_fleet_url):
    with Store.open(sample_fleet_url) as store:
        yield Client(store)


@pytest.mark.parametrize("example", EXAMPLES, ids=range(len(EXAMPLES)))
def test_example_finds_something_in_the_sample_fleet(sample, example):
    data = json.dumps(sample.query(example, at=format_time(NOW - 60 * MINUTE)))

    assert '"items": [{' in data
    assert '"items": []' not in data


@pytest.mark.parametrize("page", ["what-if.md", "daemonsets.md", "history.md", "waits.md"])
def test_the_examples_of_other_pages_run_without_errors(sample, page):
    examples = re.findall(r"```graphql\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)

    assert '"items": [{' in json.dumps([sample.query(example, at=format_time(NOW - MINUTE)) for example in examples])


def test_readme_asks_a_question_that_the_sample_fleet_answers(sample):
    body = json.loads(re.search(r"-d '(.*?)'", (ROOT / "README.md").read_text(), re.DOTALL)[1])

    assert "dedicated=payments:NoSchedule" in json.dumps(sample.query(body["query"]))
