from contextlib import contextmanager

import pybullet as p
import pybullet_data
import pytest
from hypothesis import HealthCheck, Phase, settings

import sightbullet as sb

pytest.register_assert_rewrite("tests.patch.comparing")

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=HealthCheck,
    phases=[Phase.explicit, Phase.generate],
)
settings.load_profile("seeded")


@contextmanager
def host_client():
    """It is never client 0, so a call without its id goes astray."""
    decoy, host = p.connect(p.DIRECT), p.connect(p.DIRECT)
    p.disconnect(decoy)
    p.setAdditionalSearchPath(pybullet_data.getDataPath(), host)
    yield host
    if p.isConnected(host):
        p.disconnect(host)


@pytest.fixture
def client():
    with host_client() as host:
        yield host


@pytest.fixture
def patched(recwarn):
    """A client that was connected under the patch. No warning may be left unclaimed."""
    with sb.patch_pybullet(), host_client() as host:
        yield host
    assert not [str(w.message) for w in recwarn if w.category is sb.SightBulletWarning]


@pytest.fixture
def world(client):
    return sb.World(client)
