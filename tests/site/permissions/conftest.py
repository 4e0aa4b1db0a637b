import pytest

from tests.site.permissions.world import World, remove


@pytest.fixture(scope="package")
def world(site):
    yield World()
    remove()
