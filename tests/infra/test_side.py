"""No project holds the side processes against another, and no request holds one for ever."""

import asyncio
import functools
import tempfile
from types import SimpleNamespace

import pytest
from fastapi import Response

from app.infra import side
from app.infra.problems import ApiError
from app.infra.services import Services
from app.infra.settings import Settings


def no_app(_settings, _wake):
    return SimpleNamespace(state=SimpleNamespace(services=object()))


async def sleep(seconds, _app, _body):
    await asyncio.sleep(seconds)
    return Response()


def sides_with(**settings):
    return side.SideProcesses(Services(Settings(**settings), None, int), no_app)


async def ask(sides, project, seconds):
    with tempfile.TemporaryFile() as body, tempfile.TemporaryFile() as content:
        await sides.run(project, functools.partial(sleep, seconds), body, content)


def test_a_request_that_outlasts_its_time_is_stopped():
    with pytest.raises(ApiError) as refusal:
        asyncio.run(ask(sides_with(max_request_seconds=0.1), "a", 600))
    assert refusal.value.problem.code == "out_of_time"


def test_the_spare_serves_only_a_project_that_has_none_and_was_not_slow(monkeypatch):
    async def in_a_thread(_run, work, _files):
        await work(None, b"")

    async def served():
        sides = sides_with(side_processes=2)
        await ask(sides, "slow", 0.02)
        greedy = [asyncio.create_task(ask(sides, project, 600)) for project in "abab"]
        others = {own: asyncio.create_task(ask(sides, own, 0)) for own in ("slow", "light")}
        await asyncio.wait_for(others["light"], 5)
        assert not any(task.done() for task in [*greedy, others["slow"]])

    monkeypatch.setattr(side, "run_in_threadpool", in_a_thread)
    monkeypatch.setattr(side, "_LONG_SECONDS", 0.01)
    asyncio.run(served())
