import re
from html.parser import HTMLParser

import pytest
from click.testing import CliRunner
from markdown_it import MarkdownIt

from tests.store.samples import listed
from tests.support.report_history import at, insert, pooled, wait
from whypod.cli import main
from whypod.fleet.questions.report_window import ReportWindow
from whypod.fleet.questions.reports import Reports
from whypod.fleet.scope.scope import EVERYTHING
from whypod.kube.taints import Taint
from whypod.render.document_tables import MOST_ROWS
from whypod.render.html import to_html
from whypod.render.markdown import to_markdown
from whypod.render.taint_chart import taint_chart
from whypod.store.db import tables

HOSTILE = '"><script>alert(1)</script>|[a](http://x) ![b](y) `c` **d** &amp;'


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.texts = set(), set(), []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attributes)

    def handle_data(self, data):
        self.texts.append(data)


def reports(client, clusters=None, **window):
    request = client.fleet.request_context(EVERYTHING)
    asked = ReportWindow.read_relative(request, *map(window.get, ("since", "until", "month", "time_zone")))
    return Reports(request, asked, clusters)


def as_html(markdown):
    return MarkdownIt("commonmark").enable("table").render(markdown)


@pytest.mark.parametrize("write", [to_html, lambda found: as_html(to_markdown(found))], ids=["html", "markdown"])
def test_hostile_names_stay_text(client, store, url, write):
    with store.writer(f"cluster {HOSTILE}", interval=None) as writer:
        writer.commit(listed(at("28 00:00"), pooled("n", f"pool {HOSTILE}", Taint(key=HOSTILE, effect="NoExecute"))))
    insert(url, tables.waits, [wait(at("27 01:00"), at("27 02:00"), workload_name=f"a\n\n# {HOSTILE}")])
    page = Page(write(reports(client)))

    assert not page.tags & {"script", "a", "img", "code", "link"}
    assert not page.attributes & {"src", "href"}
    assert {f"cluster {HOSTILE}", f"{HOSTILE}:NoExecute"} <= set(page.texts)
    assert f"Deployment shop/a # {HOSTILE}" in [" ".join(text.split()) for text in page.texts]


def test_a_long_table_says_what_it_leaves_out(client, url):
    insert(url, tables.waits, [wait(at("27 01:00"), at("27 02:00"), workload_name=f"w{n}") for n in range(MOST_ROWS)])
    assert "\nAnd 2 more.\n" in to_markdown(reports(client))


def test_timeline_has_the_taints_and_the_gaps_in_their_places(client, store):
    def hours(bars):
        return [(round(each.start * 80), round((each.start + each.width) * 80), each.intensity) for each in bars]

    def timeline():
        [prod] = taint_chart(reports(client, ["prod"], until="2026-03-30T08:00:00Z")).clusters
        return hours(prod.lanes[0].bars), hours(prod.gaps)

    assert timeline() == ([(0, 20, 0.5), (20, 60, 1), (60, 80, 0.5)], [(68, 74, 1)])
    store.maintenance.roll_up("prod", at("28 00:00"))
    assert timeline() == ([(0, 24, 0.5), (24, 60, 1), (60, 80, 0.5)], [(68, 74, 1)])


def whypod_report(url, *arguments):
    return CliRunner().invoke(main, ["report", f"--database-url={url}", *arguments], catch_exceptions=False)


def test_the_command_writes_markdown(store, url):
    days = ("--since=2026-03-28", "--until=2026-03-31", "--time-zone=Europe/Berlin", "--cluster=prod")
    lines = whypod_report(url, *days).stdout.splitlines()

    assert lines[0] == "# Scheduling report, 2026-03-28 to 2026-03-30"
    assert "- **91.5%** of the time observed" in lines
    assert "| Deployment ml/train | 27 | 1 | 3 h | 3 h |" in lines
    assert "| Refused | Quota | compute | 7.5 | 2 | 3 |" in lines
    assert "| gpu | memory | 6.2% | 64 GiB-h | 1,024 GiB-h |" in lines
    assert "| 2026-03-29 | 1.5 | 1 | 4.5 | 2 | 36 | 1 | 91.3% |" in lines


def test_the_command_writes_html_to_a_file_of_that_name(store, url, tmp_path):
    result = whypod_report(url, "--month=2026-03", f"--output-file={tmp_path / 'march.html'}")
    html = (tmp_path / "march.html").read_text()

    assert result.stdout == ""
    assert "<title>2026-03-27: 2 pod-hours, 50.0% observed</title>" in html
    assert re.search(r'<rect class="NoExecute( thin)?" x="\d', html)
    assert "Cannot write" in whypod_report(url, "--month=2026-03", f"--output-file={tmp_path / 'no' / 'a.md'}").stderr


def test_a_snapshot_that_arrives_while_a_report_is_written_changes_no_figure(client, store, url):
    insert(url, tables.waits, [wait(at("30 23:00"), None, workload_name="lasting")])
    found = reports(client, ["prod"])
    with store.writer("prod", interval=5000) as writer:
        writer.commit(listed(at("31 00:01"), pooled("n", "web")))

    assert "| Deployment shop/lasting | 1 | 1 | 60 min | 60 min |" in to_markdown(found).splitlines()
