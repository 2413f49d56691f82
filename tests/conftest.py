import json
import os

import pytest
from hypothesis import settings

from tests.support.stack import BACKENDS, Stack, missing_programs, require_programs

# As in the service; spinning threads would also slow every other test down.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

_stacks = pytest.StashKey[dict]()


@pytest.fixture(params=BACKENDS)
def backend(request):
    if request.param == "celery":
        require_programs(missing_programs())
    return request.param


@pytest.fixture(scope="session")
def shared_stack(request):
    """Gives the one keyless service of a back end, which is started on first use."""
    stacks = {}

    def get(backend):
        if backend == "celery":
            require_programs(missing_programs())
        if backend not in stacks:
            stack = Stack(backend, allowed_hosts="127.0.0.1", log_level="DEBUG")
            stacks[backend] = stack.__enter__()
            request.addfinalizer(stack.__exit__)
        return stacks[backend]

    request.config.stash[_stacks] = stacks
    return get


@pytest.fixture
def stack(shared_stack, backend):
    return shared_stack(backend)


@pytest.fixture
def client(stack):
    """A client of each back end in turn."""
    return stack.client


@pytest.fixture
def embedded(shared_stack):
    """A client for tests whose outcome cannot depend on the back end."""
    return shared_stack("embedded").client


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """Show the servers' latest errors beside a failed test."""
    report = yield
    for stack in item.config.stash.get(_stacks, {}).values() if report.failed else ():
        for name in stack.processes.keys() & {"api", "worker"}:
            lines = [line for line in stack.log(name).splitlines() if '"traceback"' in line]
            for entry in map(json.loads, lines[-1:]):
                text = f"{entry['traceback'][-2500:]}{entry['error']}: {entry.get('error_text')}"
                report.sections.append((f"last error of {stack.backend} {name}", text))
    return report
