from contextlib import ExitStack

import pytest

from tests.workbench.desk import borrowed_desk, chromium, new_profile, open_desk
from tests.workbench.places import other_service, tile_server


@pytest.fixture(scope="package")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="package")
def profile(browser):
    with new_profile(browser) as profile:
        profile.new_page()  # Keeps its window open.
        yield profile


@pytest.fixture(scope="package")
def tile_host():
    with tile_server() as host:
        yield host


@pytest.fixture(scope="package")
def other_stack(tmp_path_factory, model, tile_host):
    with other_service(tmp_path_factory.mktemp("places"), model, tile_host) as stack:
        yield stack


@pytest.fixture
def new_desk(browser, profile, stack):
    """Whatever else it checks, a test fails on a console error or a request to another origin."""
    desks = []
    with ExitStack() as opened:

        def new(**options):
            if desks or options:
                desks.append(opened.enter_context(open_desk(browser, stack, **options)))
            else:
                desks.append(opened.enter_context(borrowed_desk(profile, stack)))
            return desks[-1]

        yield new
        for desk in desks:
            desk.check()


@pytest.fixture
def desk(new_desk):
    """Signed in to the sample town."""
    return new_desk().sign_in()
