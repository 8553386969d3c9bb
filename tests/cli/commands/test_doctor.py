import pytest
import yaml
from click.testing import CliRunner

from tests.faults.proxy import Proxy
from tests.faults.rig import documented
from tests.ingest.live.test_access import documented_role, grant
from tests.support.issuer import Issuer
from tests.support.polling import eventually
from tests.support.processes import free_port
from whypod.cli import main
from whypod.ingest.live.permissions import NEEDED_PERMISSIONS, rules_for
from whypod.store.db.database import Database
from whypod.store.store import Store


def doctor(*flags):
    return CliRunner().invoke(main, ["doctor", *map(str, flags)], catch_exceptions=False)


def edited(plane, folder, old, new):
    (folder / "kubeconfig").write_text(plane.kubeconfig.read_text().replace(old, new))
    return f"--kubeconfig={folder / 'kubeconfig'}"


def test_the_documented_role_has_the_rules_that_doctor_asks_for():
    documented_rules, needed = (
        documented_role()["rules"] + documented_role("Role")["rules"],
        rules_for(NEEDED_PERMISSIONS),
    )

    assert len(documented_rules) == len(needed)
    assert all(rule in needed for rule in documented_rules)


def test_applying_what_it_prints_lets_a_service_account_pass(control_plane, tmp_path):
    control_plane.kubectl("create", "serviceaccount", "collector")
    token = control_plane.kubectl("create", "token", "collector").strip()
    flag = edited(control_plane, tmp_path, control_plane.admin_token, token)
    config = tmp_path / "kubeconfig"
    config.write_text(config.read_text().replace('"test"', '"prod-eu"'))

    result = doctor(*documented("doctor --context")[1:], flag)
    assert result.exit_code == 1
    assert "system:serviceaccount:default:collector may not list or watch nodes, pods" in result.stderr
    assert token not in result.output
    control_plane.kubectl("apply", "-f", "-", input=result.stdout)

    assert (
        eventually(lambda: (result := doctor(*documented("doctor --all")[1:], flag)).exit_code == 0 and result).stdout
        == ""
    )


def test_only_what_is_missing_is_printed_and_nothing_is_written(control_plane, tmp_path):
    grant(control_plane, without=["jobs"])
    rule = {"apiGroups": ["batch"], "resources": ["jobs"], "verbs": ["list"]}
    path = "/apis/rbac.authorization.k8s.io/v1/clusterroles/whypod"
    role = control_plane.api.request("GET", path)
    control_plane.api.request("PUT", path, role | {"rules": [*role["rules"], rule]})
    with Proxy(control_plane) as proxy:
        flag = edited(control_plane, tmp_path, control_plane.server, proxy.server)
        config = tmp_path / "kubeconfig"
        config.write_text(config.read_text().replace(control_plane.admin_token, control_plane.reader_token))

        def asks_for_one_verb():
            role, binding = yaml.safe_load_all(
                doctor(flag, f"--database-url=sqlite:///{tmp_path}/new/whypod.db").stdout
            )
            assert role["rules"] == [rule | {"verbs": ["watch"]}]
            assert [(each["kind"], each["name"]) for each in binding["subjects"]] == [("User", "reader")]

        eventually(asks_for_one_verb)

    assert set(proxy.requests) == {"GET"}
    assert list(tmp_path.iterdir()) == [config]


def test_cluster_out_of_reach_and_bad_credentials_are_named(control_plane, tmp_path):
    closed = doctor(edited(control_plane, tmp_path, f":{control_plane.port}", f":{free_port()}"))
    refused = doctor(edited(control_plane, tmp_path, control_plane.admin_token, "outdated"))

    assert (closed.exit_code, refused.exit_code) == (1, 1)
    assert "FAIL  cluster test: cannot connect to the API server: connection refused" in closed.stderr
    assert "FAIL  cluster test: the API server rejected the credentials (401)" in refused.stderr


def test_database_is_checked_and_not_migrated(empty_database_url):
    flags = ("--no-collect", f"--database-url={empty_database_url}")
    for _ in range(2):
        assert "gets its tables at the next start" in doctor(*flags).stderr
    with Store.open(empty_database_url) as store:
        store.writer("prod", interval=1000).close()
    result = doctor(*flags)
    assert (result.exit_code, "prod is stale: No snapshot" in result.stderr) == (0, True)

    database = Database(empty_database_url)
    with database.write() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    database.close()
    result = doctor(*flags)
    assert (result.exit_code, "written by a newer whypod" in result.stderr) == (1, True)


@pytest.mark.parametrize(
    ("flag", "complaint"), [("--config=absent.yaml", "FAIL  settings: absent.yaml"), ("--collect", "FAIL  kubeconfig")]
)
def test_missing_files_fail(flag, complaint):
    result = doctor(flag)

    assert (result.exit_code, complaint in result.stderr) == (1, True)


def with_config(folder, **settings):
    (folder / "config.yaml").write_text(yaml.safe_dump({"database_url": f"sqlite:///{folder}/whypod.db", **settings}))
    return doctor("--no-collect", f"--config={folder / 'config.yaml'}")


def test_an_issuer_that_would_refuse_every_caller_fails(tmp_path):
    with Issuer() as issuer:
        right = with_config(tmp_path, access={"oidc": issuer.settings()})
        wrong = with_config(tmp_path, access={"oidc": issuer.settings(issuer=f"{issuer.url}/")})

    assert (right.exit_code, "has 1 signing key" in right.stderr) == (0, True)
    assert (wrong.exit_code, "which access.oidc.issuer must equal" in wrong.stderr) == (1, True)


def test_a_rule_that_would_stop_the_start_fails(tmp_path):
    destinations = {"chat": {"type": "slack", "url": "http://127.0.0.1/hook"}}
    rules = {"team": {"destinations": ["chat"], "scope": "absent"}}
    result = with_config(tmp_path, notifications={"destinations": destinations, "rules": rules})

    assert (result.exit_code, "There is no scope 'absent'" in result.stderr) == (1, True)


def test_a_scope_that_covers_no_cluster_is_noted(tmp_path):
    with Store.open(f"sqlite:///{tmp_path}/whypod.db") as store:
        store.writer("prod", interval=1000).close()
    result = with_config(
        tmp_path, scopes={name: {"namespaces": ["a"], "clusters": [name]} for name in ("prod", "prdo")}
    )

    assert [line for line in result.stderr.splitlines() if "  scope " in line] == [
        "note  scope prdo: it covers nothing in prod"
    ]
