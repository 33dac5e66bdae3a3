"""What a finished run did."""

from scaldbook.runners.outcome import Outcome


class Report:
    def __init__(self, outcome: Outcome) -> None:
        self.written, self.progress = outcome.written, outcome.progress
