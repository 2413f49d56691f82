"""Embedded workers: supervised processes that claim rows, with no broker."""

import contextlib
import functools
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from multiprocessing.process import BaseProcess
from multiprocessing.synchronize import Semaphore

import psutil

from app.infra.settings import Settings
from app.jobs.runner import Runner

MakeRunner = Callable[[Settings, Callable[[int], None]], Runner]

_spawn = multiprocessing.get_context("spawn")
_SHUTDOWN_SECONDS = 5


def _ring(bell: Semaphore, workers: int, count: int) -> None:
    for _ in range(min(count, workers)):
        bell.release()


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)
        threading.Event().wait(_SHUTDOWN_SECONDS)
        os._exit(1)


def _work(make_runner: MakeRunner, settings: Settings, bell: Semaphore) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    runner = make_runner(settings, functools.partial(_ring, bell, settings.concurrency))
    while True:
        runner.drain()
        bell.acquire(timeout=1)


class LocalWorkers:
    def __init__(self, settings: Settings, make_runner: MakeRunner) -> None:
        self._settings = settings
        self._make_runner = make_runner
        self._bell = _spawn.Semaphore(0)
        self._stopping = threading.Event()

    def wake(self, count: int) -> None:
        _ring(self._bell, self._settings.concurrency, count)

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        supervisor = threading.Thread(target=self._supervise, daemon=True)
        supervisor.start()
        try:
            yield
        finally:
            self._stopping.set()
            supervisor.join()

    def _supervise(self) -> None:
        children: list[BaseProcess] = []
        while not self._stopping.is_set():
            children = [child for child in children if child.is_alive()]
            children += [self._start() for _ in range(self._settings.concurrency - len(children))]
            self._stopping.wait(0.25)
        for child in children:
            child.terminate()
        for child in children:
            child.join(_SHUTDOWN_SECONDS)
            child.kill()

    def _start(self) -> BaseProcess:
        child = _spawn.Process(target=_work, args=(self._make_runner, self._settings, self._bell))
        child.start()
        # Set from here, so that it holds while the worker is still importing.
        with contextlib.suppress(psutil.Error):
            psutil.Process(child.pid).nice(psutil.Process().nice() + self._settings.worker_niceness)
        return child
