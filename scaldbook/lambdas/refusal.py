"""How the compiler says that a function runs as Python."""


class NotCompilable(Exception):  # noqa: N818
    """`reason` is one sentence, which quotes `part`, the source that caused it."""

    def __init__(self, reason: str, part: str) -> None:
        super().__init__(reason, part)
        self.reason, self.part = reason, part

    @classmethod
    def because(cls, part: str, clause: str) -> "NotCompilable":
        """The reason quotes the first line of a statement, or all of an expression."""
        first, _, rest = part.partition("\n")
        quoted = first.rstrip(":") if rest and first.endswith(":") else " ".join(part.split())
        return cls(f"`{quoted if rest else part}` {clause}.", part)

    def __str__(self) -> str:
        return self.reason


class UnsupportedError(Exception):
    """An operation with no column form. Its text completes a sentence about the quoted source."""
