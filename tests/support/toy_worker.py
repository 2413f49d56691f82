"""Celery settings under which a worker knows the toy analysis."""

imports = ("tests.support.toy",)
