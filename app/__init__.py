"""Tailgauge: how bad can it get, and how sure are we?"""

__version__ = "0.1.0"
