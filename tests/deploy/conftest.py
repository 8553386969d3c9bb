import os

import pytest

from tests.support import programs


@pytest.fixture
def tools(tmp_path):
    """Variables under which helm and docker-compose find nothing of this machine's."""
    return {
        "PATH": os.pathsep.join([str(programs.deployment_tools()), os.defpath]),
        "HOME": str(tmp_path),
        "KUBECONFIG": str(tmp_path / "missing-kubeconfig"),
        "DOCKER_HOST": f"unix://{tmp_path}/missing.sock",
        **programs.go_settings(),
    }


@pytest.fixture
def cluster_tools(tools, control_plane):
    """The same with kubectl, as the control plane's admin."""
    path = os.pathsep.join([str(control_plane.bin), tools["PATH"]])
    return tools | {"PATH": path, "KUBECONFIG": str(control_plane.kubeconfig)}


@pytest.fixture
def database(postgres):
    """The address and name of an empty database, as they stand in a URL after the user."""
    postgres.start()
    url = postgres.create_database()
    yield url.partition("@")[2]
    postgres.drop_database(url)
