"""The two ways in which a call fails."""


class Refused(ValueError):
    """The service said no, and would say so again."""

    def __init__(self, status: int, code: str, message: str) -> None:
        super().__init__(message)
        self.status, self.code = status, code


class Unreachable(ConnectionError):
    """No try got an answer, so the outcome is unknown. To call again, reuse an `id` or `reward_id`."""

    id: str | None = None  # as they were sent, even if the client made them up
    reward_id: str | None = None
