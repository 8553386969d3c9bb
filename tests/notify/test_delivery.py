import logging
import threading
from pathlib import Path

import msgspec
import pytest
import structlog.testing

from tests.support.databases import new_store
from tests.support.processes import free_port
from tests.support.service import NOW
from whypod.advice.text.lines import Line
from whypod.history.outbox import NewMessage
from whypod.notify.notices import Notice
from whypod.notify.sender import CLAIM, OutboxSender
from whypod.settings import Settings
from whypod.store.store import Store

DAY = 86_400


class Post:
    """A sender whose clock stands at `now`."""

    def __init__(self, store, url):
        self.now, self.outbox = NOW, store.outbox
        settings = Settings(notifications={"destinations": {"chat": {"type": "mattermost", "url": url}}})
        self.sender = OutboxSender(self.outbox, settings, "chat", lambda: self.now)

    def queue(self, *texts, to="chat", incident=None):
        bodies = {text: msgspec.json.encode(Notice("test", NOW, [Line(text)], "/", {})) for text in texts}
        messages = [NewMessage(to, text, body, incident) for text, body in bodies.items()]
        self.outbox.advance("rule", self.outbox.progress("rule"), b"", messages, self.now)

    def attempts_at(self, seconds):
        self.now = NOW + round(seconds * 1000)
        return sum(iter(self.sender.deliver, False))


@pytest.fixture
def post(tmp_path, receiver):
    with new_store(tmp_path) as store:
        yield Post(store, receiver.url)


def texts(receiver):
    return [each.json["text"] for each in receiver.received]


def test_it_backs_off_keeps_the_order_and_survives_a_restart(database_url, receiver):
    receiver.answers = [(500, {}), (503, {})]
    with Store.open(database_url) as store:
        post = Post(store, receiver.url)
        post.queue("stuck", "recovered")
        assert [post.attempts_at(moment) for moment in (0, 4.9, 5, 14.9)] == [1, 0, 1, 0]
    with Store.open(database_url) as store:
        post = Post(store, receiver.url)
        assert [post.attempts_at(moment) for moment in (14.9, 15, 9999)] == [0, 2, 0]

    assert texts(receiver) == ["stuck", "stuck", "stuck", "recovered"]


@pytest.mark.parametrize(
    ("header", "seconds"),
    [
        ("120", 120),
        ("Sun, 01 Mar 2026 12:03:00 GMT", 180),
        ("Sun Mar  1 12:04:00 2026", 240),
        ("0", 5),
        ("soon", 5),
        ("9" * 30, 3600),
    ],
)
def test_retry_after(post, receiver, header, seconds):
    receiver.answers = [(429, {"Retry-After": header})]
    post.queue("hello")

    assert [post.attempts_at(moment) for moment in (0, seconds - 0.1, seconds)] == [1, 0, 1]


@pytest.mark.parametrize(
    ("status", "headers", "reason"),
    [
        (404, {}, "it answered 404 Not Found"),
        (401, {}, "it answered 401 Unauthorized"),
        (400, {}, "it answered 400 Bad Request"),
        (307, {"Location": "/moved-hunter2"}, "it answered 307 Temporary Redirect, and redirects are not followed"),
    ],
)
def test_any_refusal_is_tried_again_and_logged_without_the_url(
    post, receiver, caplog, tmp_path, status, headers, reason
):
    receiver.answers = [(status, headers)]
    post.queue("stuck", "recovered", incident="api")
    caplog.set_level(logging.DEBUG)
    with structlog.testing.capture_logs() as logs:
        assert [post.attempts_at(0), post.attempts_at(5)] == [1, 2]

    assert texts(receiver) == ["stuck", "stuck", "recovered"]
    assert (logs[0]["event"], logs[0]["reason"]) == ("will try a notification again", reason)
    assert "hunter2" not in f"{logs}{caplog.text}"
    assert not any(b"hunter2" in file.read_bytes() for file in Path(tmp_path).glob("whypod.db*"))


def test_a_message_that_is_rejected_holds_up_only_its_own_incident(store, receiver):
    post = Post(store, receiver.url)
    receiver.answers = [(413, {})]
    post.queue("stuck", "recovered", incident="api")
    post.queue("taint")
    post.queue("other", incident="cart")

    assert [post.attempts_at(0), post.attempts_at(5)] == [3, 2]
    assert texts(receiver) == ["stuck", "taint", "other", "stuck", "recovered"]


def test_a_message_outlasts_most_of_a_day_without_its_destination(store, receiver):
    down = Post(store, f"http://127.0.0.1:{free_port()}/hunter2")
    down.queue("hello")
    with structlog.testing.capture_logs() as logs:
        assert sum(down.attempts_at(2700 * turn) for turn in range(30)) == 30

    assert logs[-1]["reason"] == "the connection failed: Connection refused"
    assert Post(store, receiver.url).attempts_at(DAY - 1) == 1
    assert texts(receiver) == ["hello"]


def test_after_a_day_an_incident_is_dropped_whole_or_not_at_all(store, receiver):
    post = Post(store, receiver.url)
    post.queue("announced", incident="a")
    post.attempts_at(0)
    post.queue("over and never told", incident="b")
    post.queue("announced and over", incident="a")
    post.queue("still stuck", incident="c")
    post.queue("taint")
    post.now += 3_600_000
    post.queue("its recovery", incident="b")
    with structlog.testing.capture_logs() as logs:
        post.attempts_at(DAY)

    assert texts(receiver) == ["announced", "announced and over", "still stuck"]
    assert [each["count"] for each in logs if each["event"] == "gave up on notifications"] == [2, 1]


def test_many_senders_deliver_each_message_once(store, receiver):
    posts, sent = [Post(store, receiver.url) for _ in range(4)], [f"m{n}" for n in range(12)]
    posts[0].queue(*sent)
    threads = [threading.Thread(target=post.attempts_at, args=(0,)) for post in posts]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()

    assert texts(receiver) == sent


def test_the_claim_of_a_process_that_died_runs_out_and_old_rows_are_pruned(store, receiver):
    post = Post(store, receiver.url)
    post.queue("claimed")
    post.queue("orphan", to="removed")
    assert post.outbox.claim("chat", NOW, NOW + CLAIM)

    assert [post.attempts_at(59), post.attempts_at(60)] == [0, 1]
    assert post.outbox.prune(NOW) == []
    assert post.outbox.prune(NOW + 1000) == ["removed"]
    assert post.outbox.progress("rule") is None
