import logging
import threading
from pathlib import Path

import msgspec
import pytest
import structlog.testing

from tests.support.processes import free_port
from tests.support.service import NOW
from whypod.advice.text import Line
from whypod.notify.courier import CLAIM, MOST_ATTEMPTS, Courier
from whypod.notify.notices import Notice
from whypod.notify.notifier import KEPT
from whypod.settings import Settings
from whypod.store import Store


class Post:
    """A courier whose clock stands at `now`."""

    def __init__(self, store, url):
        self.now, self.outbox = NOW, store.outbox()
        settings = Settings(notifications={"destinations": {"chat": {"type": "mattermost", "url": url}}})
        self.courier = Courier(self.outbox, settings, "chat", lambda: self.now)

    def queue(self, *texts, to="chat"):
        letters = [(to, text, msgspec.json.encode(Notice("test", NOW, [Line(text)], "/", {}))) for text in texts]
        self.outbox.advance("rule", self.outbox.progress("rule"), b"", letters, self.now)

    def attempts_at(self, seconds):
        self.now = NOW + round(seconds * 1000)
        return sum(iter(self.courier.deliver, False))


@pytest.fixture
def post(tmp_path, receiver):
    with Store.open(f"sqlite:///{tmp_path}/whypod.db") as store:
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
    [("120", 120), ("Sun, 01 Mar 2026 12:03:00 GMT", 180), ("Sun Mar  1 12:04:00 2026", 240), ("0", 5), ("soon", 5)],
)
def test_retry_after(post, receiver, header, seconds):
    receiver.answers = [(429, {"Retry-After": header})]
    post.queue("hello")

    assert [post.attempts_at(moment) for moment in (0, seconds - 0.1, seconds)] == [1, 0, 1]


@pytest.mark.parametrize(
    ("status", "headers", "reason"),
    [
        (404, {}, "it answered 404 Not Found"),
        (307, {"Location": "/moved-hunter2"}, "it answered 307 Temporary Redirect, and redirects are not followed"),
        (429, {"Retry-After": "9" * 30}, "it answered 429 Too Many Requests"),
    ],
)
def test_a_permanent_failure_is_logged_without_the_url(post, receiver, caplog, tmp_path, status, headers, reason):
    receiver.answers = [(status, headers)]
    post.queue("lost", "next")
    caplog.set_level(logging.DEBUG)
    with structlog.testing.capture_logs() as logs:
        assert [post.attempts_at(0), post.attempts_at(9999)] == [2, 0]

    assert texts(receiver) == ["lost", "next"]
    assert [(each["event"], each["reason"]) for each in logs[:1]] == [("gave up on a notification", reason)]
    assert "hunter2" not in f"{logs}{caplog.text}"
    assert not any(b"hunter2" in file.read_bytes() for file in Path(tmp_path).glob("whypod.db*"))


def test_a_destination_that_stays_down_is_given_up(tmp_path):
    with Store.open(f"sqlite:///{tmp_path}/whypod.db") as store, structlog.testing.capture_logs() as logs:
        post = Post(store, f"http://127.0.0.1:{free_port()}/hunter2")
        post.queue("hello")
        assert sum(post.attempts_at(900 * turn) for turn in range(MOST_ATTEMPTS + 2)) == MOST_ATTEMPTS

    assert (logs[-1]["event"], logs[-1]["reason"]) == (
        "gave up on a notification",
        "the connection failed: Connection refused",
    )


def test_many_couriers_deliver_each_message_once(store, receiver):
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
    assert post.outbox.prune(NOW + KEPT) == ["removed"]
    assert post.outbox.progress("rule") is None
