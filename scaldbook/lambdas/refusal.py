"""How the compiler says that a function runs as Python."""


class NotCompilable(Exception):  # noqa: N818
    """`reason` is one sentence, which quotes `part`, the source that caused it."""

    def __init__(self, reason: str, part: str) -> None:
        super().__init__(reason, part)
        self.reason, self.part = reason, part

    def __str__(self) -> str:
        return self.reason
