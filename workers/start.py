"""What `tailgauge worker` runs. Each child imports it too, before Celery looks in its folder."""

from workers.celery_app import app, settings

if __name__ == "__main__":
    alone = ["--without-gossip", "--without-mingle", "--without-heartbeat"]
    app.worker_main(["--quiet", "worker", f"--concurrency={settings.worker_processes}", *alone])
