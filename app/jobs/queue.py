"""Wake Celery workers through Redis. A lost message costs only a moment, until the next sweep."""

import logging
import queue
import threading
import time
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

from app.infra.settings import Settings

TASK_NAME = "tailgauge.drain"
_MOST_WAKE_UPS = 16
_QUEUE = "tailgauge"

log = logging.getLogger(__name__)


def celery_app(settings: Settings) -> Any:
    from celery import Celery

    url = urlsplit(settings.redis_url or "")
    if url.scheme == "rediss":
        # Celery checks neither unless it is told to.
        checks = {"ssl_cert_reqs": "required", "ssl_check_hostname": "true"}
        url = url._replace(query=urlencode(checks | dict(parse_qsl(url.query))))
    app = Celery("tailgauge", broker=url.geturl())
    app.conf.update(
        task_default_queue=_QUEUE,
        task_ignore_result=True,
        task_publish_retry=False,
        broker_transport_options={
            "max_retries": 0,
            "socket_timeout": 2,
            "socket_connect_timeout": 2,
        },
        broker_connection_max_retries=None,
        broker_connection_retry_on_startup=True,
        worker_disable_prefetch=True,
        worker_enable_remote_control=False,
        worker_hijack_root_logger=False,
        worker_redirect_stdouts=False,
        # Polars, OpenMP and Numba hang or crash after a fork.
        worker_pool_start_method="spawn",
        # A child may compile the kernels before it says that it is alive.
        worker_proc_alive_timeout=900,
    )
    return app


class CeleryQueue:
    """Publishes from a thread of its own, so that a frozen Redis never delays an answer."""

    def __init__(self, settings: Settings) -> None:
        self._wanted: queue.Queue[None] = queue.Queue(_MOST_WAKE_UPS)
        threading.Thread(target=self._publish, args=(settings,), daemon=True).start()

    def wake(self, count: int) -> None:
        try:
            for _ in range(count):
                self._wanted.put_nowait(None)
        except queue.Full:
            pass

    def _publish(self, settings: Settings) -> None:
        app = celery_app(settings)
        while True:
            self._wanted.get()
            try:
                with app.producer_or_acquire() as producer:
                    app.send_task(TASK_NAME, producer=producer)
                    # While workers are busy or down, the sweeps' wake-ups would pile up.
                    producer.channel.client.ltrim(_QUEUE, 0, 4 * _MOST_WAKE_UPS)
            except Exception:
                log.warning("Redis is unavailable", exc_info=True)
                time.sleep(0.5)
