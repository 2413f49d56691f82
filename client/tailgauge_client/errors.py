"""What goes wrong, with the service's own words for it."""


class TailgaugeError(Exception):
    """Branch on `code`; `detail` names the cause and says what to do."""

    def __init__(self, code: str, detail: str, status: int | None = None) -> None:
        super().__init__(code, detail, status)
        self.code, self.detail, self.status = code, detail, status

    def __str__(self) -> str:
        return f"{self.detail} ({self.code})"


class JobFailed(TailgaugeError):
    """The job was accepted, but has no result."""


class Unreachable(TailgaugeError):
    """No answer came, however often the request was repeated."""
