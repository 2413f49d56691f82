"""Run the API in one process or several, with the embedded workers if there is no Redis."""

import contextlib
import functools
import os
import signal
import tempfile
import threading
from collections.abc import Callable
from typing import Any

import uvicorn
from uvicorn.supervisors import Multiprocess

from app.infra.logs import configure_logs
from app.infra.settings import Settings
from app.jobs.local import LocalWorkers, exit_with_parent


def serve(settings: Settings, host: str, port: int) -> None:
    local = None if settings.redis_url else LocalWorkers(settings, _create_runner)
    config = uvicorn.Config(
        functools.partial(_create_app, settings, local.wake if local else None),
        factory=True,
        host=host,
        port=port,
        workers=settings.api_processes,
        log_config=None,
        access_log=False,
        server_header=False,
        timeout_keep_alive=75,
        timeout_graceful_shutdown=5,
        timeout_worker_healthcheck=60,
    )
    with contextlib.ExitStack() as beside:
        beside.enter_context(contextlib.suppress(KeyboardInterrupt))
        # Uvicorn raises the signal again once it has stopped, and the workers must stop too.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        if local:
            beside.enter_context(local.running())
        if settings.api_processes == 1:
            uvicorn.Server(config).run()
        else:
            # Each process counts in a file there, and whichever is scraped adds them up.
            folder = beside.enter_context(tempfile.TemporaryDirectory(prefix="tailgauge-metrics-"))
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder
            Multiprocess(config, sockets=[config.bind_socket()]).run()


# These import late, so that a process that only supervises stays small.
def _create_app(settings: Settings, wake: Callable[[int], None] | None) -> Any:
    threading.Thread(target=exit_with_parent, daemon=True).start()
    configure_logs(settings.log_level)
    from app.main import create_app

    return create_app(settings, wake)


def _create_runner(settings: Settings, wake: Callable[[int], None]) -> Any:
    from app.main import create_runner

    return create_runner(settings, wake)
