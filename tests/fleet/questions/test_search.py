from functools import partial

import pytest

from tests.support.databases import new_sqlite_url
from tests.support.objects import deployment, node, pod, pod_of, workload
from tests.support.service import NOW, Client, put
from whypod.advice.explanation import Verdict
from whypod.core.errors import InvalidInputError, NotFoundError, OutOfRangeError
from whypod.core.time import MINUTE
from whypod.fleet.cache.states import StateCache
from whypod.fleet.questions.search import search
from whypod.fleet.scope.scope import EVERYTHING, Scope
from whypod.history.search import Match
from whypod.ingest.recorder.recorder import Recorder
from whypod.store.store import Store

ARN = "arn:aws:eks:eu-west-1:1:cluster/Prod"
THEN = NOW - 30 * MINUTE
LONG = "a-cron-job-whose-name-is-as-long-as-it-may-ever-be"
POOL = "eks.amazonaws.com/nodegroup"


def service(name, namespace, *suffixes, on=None, **spec):
    top = deployment(name, namespace, **spec)
    labels = {"app": name, "pod-template-hash": "7d9f8"}
    replica_set = workload("ReplicaSet", f"{name}-7d9f8", namespace, labels=labels, owner=top, **spec)
    return [top, replica_set, *(pod_of(replica_set, f"{name}-7d9f8-{each}", on=on) for each in suffixes)]


def fill(store):
    nodes = [node("ip-1.internal", labels={POOL: "Big_Mem"}), node("ip-2.internal", labels={POOL: "payments"})]
    on, cron_job = "ip-1.internal", workload("CronJob", LONG, "jobs")
    database = workload("StatefulSet", "db", "data")
    lasting = [
        *nodes,
        *service("api", "payments", "bbbbb", "ccccc", cpu="64"),
        *service("api-gateway", "edge", "ddddd", on=on),
        *service("billing", "payments", "fffff", on=on),
        *service("web", "shop", "ggggg", on=on),
        *service("webhook", "shop", "hhhhh", cpu="64"),
        deployment("proxy", "mesh", labels={"backstage.io/kubernetes-id": "gateway"}),
        cron_job,
        workload("Job", f"{LONG}-29000", "jobs", owner=cron_job),
        database,
        pod("debug", on=on),
        pod(
            "ledger-1", "data", owner={"apiVersion": "example.com/v1", "kind": "Ledger", "metadata": {"name": "ledger"}}
        ),
    ]
    import_job = workload("Job", "import", "jobs", cpu="64")
    first_of_its_name = pod_of(database, "db-0", metadata={"uid": "first"})
    passing = [
        node("ip-3.internal"),
        *service("api", "payments", "xxxxx", cpu="64")[2:],
        *service("web", "shop", "zzzzz", on=on)[2:],
        import_job,
        pod_of(import_job, "import-qqqqq"),
        first_of_its_name,
    ]
    for at in (THEN - MINUTE, THEN + MINUTE):
        put(store, "eu", at, *lasting, *passing)
    lasting.append(pod_of(database, "db-0", on=on))
    for at in (THEN + 2 * MINUTE, NOW):
        put(store, "eu", at, *lasting)
    put(store, ARN, NOW, nodes[0], *service("api", "payments", "jjjjj", on=on), *service("web", "shop", "kkkkk", on=on))
    put(store, "dump", NOW, nodes[0], *service("billing", "payments", "lllll", "mmmmm", on=on)[2:])
    Recorder(store, "eu").catch_up()


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def store(request, tmp_path_factory):
    server = request.getfixturevalue("postgres") if request.param == "postgresql" else None
    url = server.create_database(migrated=True) if server else new_sqlite_url(tmp_path_factory.mktemp("search"))
    with Store.open(url) as store:
        fill(store)
        yield store


@pytest.fixture(name="search")
def search_everything(store):
    return partial(search, Client(store).fleet.request_context(EVERYTHING))


def paths(hits):
    return [hit.path.replace(ARN, "arn") + "†" * hit.gone for hit in hits]


API, OTHER_API = "eu/payments/deployment/api", "arn/payments/deployment/api"
GATEWAY, WEBHOOK = "eu/edge/deployment/api-gateway", "eu/shop/deployment/webhook"
WEBS = ["arn/shop/deployment/web", "eu/shop/deployment/web"]
BILLINGS = ["dump/payments/deployment/billing", "eu/payments/deployment/billing"]
FOUND = {
    ("api", "API", " `api`\r\n", "deploy/api", "Deployments/api", "deployment.apps/api", "deployments.v1.apps api"): [
        API,
        OTHER_API,
        GATEWAY,
    ],
    ("payments/api", "payments/deploy/api", "deploy/payments/api", "deploy payments/api"): [API, OTHER_API],
    ("eu/payments/api", "EU/payments/deployment/api", "eu/rs/api-7d9f8"): [API],
    (f"{ARN}/payments/api", f"{ARN}/api"): [OTHER_API],
    ("gate", "edge/"): [GATEWAY],
    ("web",): [WEBHOOK, *WEBS],
    ("billing",): BILLINGS,
    ("api-7d9f8-bbbbb", "bbbbb", "po/api-7d9f8-b"): ["eu/payments/pod/api-7d9f8-bbbbb"],
    ("pods/webh",): ["eu/shop/pod/webhook-7d9f8-hhhhh"],
    ("web-7d9f8-ggggg", "ggggg"): ["eu/shop/pod/web-7d9f8-ggggg"],
    ("ledger",): ["eu/data/ledger"],
    ("debug",): ["eu/default/pod/debug"],
    ("db-0",): ["eu/data/pod/db-0"],
    ("a-cron", f"{LONG}-29000", f"jobs/{LONG}"): [f"eu/jobs/cronjob/{LONG}"],
    ("ip-2", "no/ip-2.internal", "eu/ip-2"): ["eu/node/ip-2.internal"],
    ("eu/big_mem", "eu/pool/BIG", "eu/g_m"): ["eu/pool/Big_Mem"],
    ("payments",): [API, "eu/pool/payments"],
    ("api-7d9f8-xxxxx",): ["eu/payments/pod/api-7d9f8-xxxxx†"],
    ("web-7d9f8-zzzzz",): ["eu/shop/pod/web-7d9f8-zzzzz†"],
    ("import", "job/import"): ["eu/jobs/job/import†"],
    ("ip-3.internal",): ["eu/node/ip-3.internal†"],
    ("%", "a_i", "a%i", "\\", "'; --", "shop/api", "sts/api", "a/b/c/d/api", "deploy.v1.x/api"): [],
}


def test_it_finds_what_people_type_without_loading_a_state(search, monkeypatch):
    monkeypatch.delattr(StateCache, "state")
    expected = {text: found for texts, found in FOUND.items() for text in texts}

    assert {text: paths(search(text).page.items) for text in expected} == expected


@pytest.mark.parametrize(
    ("text", "candidates"),
    [("api", [API]), ("web", WEBS), ("we", [WEBHOOK]), ("payments", [API]), ("billing", BILLINGS), ("nothing", [])],
)
def test_the_whole_name_goes_before_what_is_stuck_whatever_the_page(search, text, candidates):
    found = search(text, first=0)

    assert paths(found.candidates) == candidates
    assert found.meant == (found.candidates[0] if len(candidates) == 1 else None)


def test_a_path_leads_back_to_its_hit(search):
    texts = ("api", "web", "db", "db-0", "debug", "ip-", "ledger", "big", "import", "api-7d9f8-xxxxx", "billing")
    hits = [hit for text in texts for hit in search(text).page.items]

    assert paths(search(hit.path).meant for hit in hits) == paths(hits)


def test_arguments_narrow_it(search):
    assert paths(search("api", clusters=[ARN]).page.items) == [OTHER_API]
    assert paths(search("api", namespace="edge").page.items) == [GATEWAY]
    assert paths(search("payments", kinds=["pool", "node"]).page.items) == ["eu/pool/payments"]
    assert search("payments/api", namespace="edge").page.items == search("api", clusters=[]).page.items == []


def test_a_past_moment_has_its_own_pods_and_nodes(search):
    assert (search("api", at=THEN).meant.pending_pod_count, search("api").meant.pending_pod_count) == (3, 2)
    for text in ("api-7d9f8-xxxxx", "web-7d9f8-zzzzz", "impo", "ip-3"):
        assert not search(text, at=THEN).meant.gone


def test_a_hit_is_explained_as_of_when_it_existed(search):
    for text, name, verdict in (
        ("api", "api-7d9f8-bbbbb", Verdict.UNSCHEDULABLE),
        ("debug", "debug", Verdict.PLACED),
        ("api-7d9f8-xxxxx", "api-7d9f8-xxxxx", Verdict.UNSCHEDULABLE),
        ("web-7d9f8-zzzzz", "web-7d9f8-zzzzz", Verdict.PLACED),
        ("import", "import-qqqqq", Verdict.UNSCHEDULABLE),
    ):
        explanation = search(text).meant.explanation()
        assert (explanation.review.pod.name, explanation.verdict) == (name, verdict)
    assert search("ip-3.internal").meant.node().name == "ip-3.internal"
    assert search("ip-2").meant.explanation() is None


BY_WORDS = {
    ("payments-api", "api payments", "Payment API", "api_payments", "payments.api", "api deploy payments"): [
        API,
        OTHER_API,
    ],
    ("api payments eu", "eu/api-payments"): [API],
    (f"{ARN}/api payments",): [OTHER_API],
    ("api gateway", "gateway api", "ApiGateway", "gate_api", "edge-gateway"): [GATEWAY],
    ("web hook", "shop webhook deployment"): [WEBHOOK],
    ("billing payments",): BILLINGS,
    ("ledger data",): ["eu/data/ledger"],
    ("default.debug",): ["eu/default/pod/debug"],
    ("eu/mem big",): ["eu/pool/Big_Mem"],
}
WITH_A_TYPO = {
    ("ewbhook", "wehbook", "webohok", "webhok", "vebhook", "webhoook", "shop/deploy/webhok", "shpo/webhook"): [WEBHOOK],
    ("api-gatewy", "gatewya api", "apigatwey"): [GATEWAY],
    ("paymnts/api", "api paymnts"): [API, OTHER_API],
    ("biling",): BILLINGS,
    ("debgu",): ["eu/default/pod/debug"],
    ("legder",): ["eu/data/ledger"],
}
NOT_FOUND = ("website", "ab'''c", "db-1", "ip-4.internal", "internal 1 ip", "wbe", "api gateway v2", "pod/webhok2")


@pytest.fixture(params=["rows", "index"])
def search_either_way(request, store):
    """A search that reads the rows, as a terminal does, or one that has a server's index."""
    fleet = Client(store, scopes={"shop": {"namespaces": ["shop"]}}).fleet
    if request.param == "index":
        fleet.index.refresh()
    return lambda text, scope=EVERYTHING, **options: search(fleet.request_context(scope), text, **options)


def test_words_match_in_any_order_with_any_separator_and_with_typos(search_either_way):
    for table, match in ((BY_WORDS, Match.WORDS), (WITH_A_TYPO, Match.TYPO)):
        expected = {text: (found, {match}) for texts, found in table.items() for text in texts}
        hits = {text: search_either_way(text).page.items for text in expected}

        assert {text: (paths(found), {hit.match for hit in found}) for text, found in hits.items()} == expected
    assert {text: paths(search_either_way(text).page.items) for text in NOT_FOUND} == {text: [] for text in NOT_FOUND}
    assert search_either_way("api payments").meant.pending_pod_count == 2
    assert search_either_way("api payments", at=THEN).meant.pending_pod_count == 3


def test_the_index_hides_no_pod_that_the_rows_have(search_either_way):
    for texts, found in FOUND.items():
        assert paths(search_either_way(texts[-1]).page.items) == found


def test_a_backstage_id_goes_before_a_name_that_only_contains_it(search_either_way):
    found = search_either_way("gateway")

    assert [(hit.name, hit.match) for hit in found.page.items] == [
        ("proxy", Match.BACKSTAGE_ID),
        ("api-gateway", Match.PART),
    ]
    assert found.correction == "Took 'gateway' for eu/mesh/deployment/proxy, which has that Backstage id."
    assert search_either_way("gateway", namespace="edge").meant.path == GATEWAY


def test_a_typo_is_never_corrected_without_a_word(search):
    found = search("webhok")

    assert (found.meant, found.likeliest.path, found.suggestions()) == (None, WEBHOOK, [WEBHOOK])
    assert found.correction == f"Took 'webhok' for {WEBHOOK}, assuming a typo."
    assert search("webhook").correction is None


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("biling", {"clusters": ["eu"]}, BILLINGS[1:]),
        ("payments/webhok", {}, [WEBHOOK]),
        ("sts/webhook", {}, [WEBHOOK]),
        ("shop webhook service", {}, [WEBHOOK]),
        ("shop/nothing", {}, []),
        ("webhok", {"kinds": ["node"]}, []),
        ("webhok", {"namespace": "edge"}, []),
        ("webhook", {}, []),
    ],
)
def test_what_differs_by_a_typo_or_a_word_is_suggested(search, text, options, expected):
    assert search(text, **options).suggestions() == expected


def test_nothing_outside_the_scope_is_found_or_suggested(search_either_way):
    shop = Scope(frozenset(["shop"]))
    for text in ("payments-api", "api paymnts", "gateway", "gatewy", "biling", "debgu", "legder", "shop/api"):
        unscoped, scoped = search_either_way(text), search_either_way(text, shop)

        assert unscoped.candidates or unscoped.suggestions()
        assert (scoped.page.items, scoped.suggestions()) == ([], []), text
    assert search_either_way("webhok", shop).suggestions() == [WEBHOOK]


def test_bad_arguments_say_what_is_wrong(search):
    for text, options, error, words in (
        (" / ", {}, InvalidInputError, "Give a name"),
        ("a\x00", {}, InvalidInputError, "control character"),
        ("\ud800", {}, InvalidInputError, "control character"),
        ("a" * 601, {}, InvalidInputError, "at most 600"),
        ("api", {"kinds": ["service"]}, InvalidInputError, "'service' is no kind"),
        ("api", {"clusters": ["eux"]}, NotFoundError, "Did you mean 'eu'"),
        ("api", {"at": 1}, OutOfRangeError, "history begins"),
    ):
        with pytest.raises(error, match=words):
            search(text, **options)


def test_graphql_pages_the_hits_and_names_the_one_meant(store):
    query = """query ($after: String) { search(text: "api", first: 2, after: $after) {
      totalCount pageInfo { endCursor } items { name match } meant { pendingPodCount workload { name } pod { name } } }
    }"""
    first = Client(store).query(query)["search"]
    second = Client(store).query(query, after=first["pageInfo"]["endCursor"])["search"]

    assert first["items"] == [{"name": "api", "match": "EXACT"}] * 2
    assert (second["totalCount"], second["items"]) == (3, [{"name": "api-gateway", "match": "PREFIX"}])
    assert second["meant"] == {"pendingPodCount": 2, "workload": {"name": "api"}, "pod": None}
