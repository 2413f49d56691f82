"""Tailgauge from Python."""

from tailgauge_client import models
from tailgauge_client.client import Client
from tailgauge_client.errors import JobFailed, TailgaugeError, Unreachable
from tailgauge_client.jobs import Job
from tailgauge_client.monitors import Monitor

__all__ = ["Client", "Job", "JobFailed", "Monitor", "TailgaugeError", "Unreachable", "models"]
