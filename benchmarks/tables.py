"""Results as Markdown that also reads well in a terminal."""

from benchmarks.engines import ENGINES
from benchmarks.jobs import JOBS
from benchmarks.results import Results, Timing
from benchmarks.targets import TARGETS, Score, score


def summary(results: Results) -> str:
    sections = {"Seconds": _seconds, "Targets": _targets, "Set-up": set_up}
    return "\n\n".join(f"### {title}\n\n{make(results)}" for title, make in sections.items())


def _seconds(results: Results) -> str:
    engines = [engine for engine in ENGINES if engine.name in results.timings]
    rows = [[job.name, *(cell(results.timing(e, job)) for e in engines)] for job in JOBS]
    rows = [row for row in rows if any(row[1:])]
    starts = [results.startup.get(engine.name) for engine in engines]
    rows.append(["start-up", *(f"{seconds:.1f}" if seconds else "" for seconds in starts)])
    times = table(["job", *(engine.title for engine in engines)], rows, figures=True)
    return f"{times}\n\n† One run, with no warm-up. A figure after `>` is the time limit."


def cell(timing: Timing | None) -> str:
    if timing is None:
        return ""
    if timing.error is not None:
        return "FAILED"
    if not timing.runs:
        return f"> {timing.limit:g}"
    return f"{timing.seconds:.2f}" + " †" * (len(timing.runs) == 1)


def _targets(results: Results) -> str:
    header = ["Scaldbook", "against the faster of", "target", "geometric mean", "worst job", ""]
    return table(header, [_target(score(target, results)) for target in TARGETS])


def _target(scored: Score) -> list[str]:
    target = scored.target
    row = [target.scope, ", ".join(peer.title for peer in target.peers), target.goal]
    if not scored.ratios:
        return [*row, "", "", "not measured"]
    mean = "> " * scored.lower_bound + f"{scored.mean:.2f}x"
    return [*row, mean, f"{scored.ratios[scored.worst]:.2f}x, {scored.worst}", scored.verdict]


def set_up(results: Results) -> str:
    versions = {pair for packages in results.versions.values() for pair in packages.items()}
    listed = ", ".join(f"{package} {version}" for package, version in sorted(versions))
    return f"Scale {results.scale:g} on {', '.join(results.machine.values())}.\n{listed}."


def table(header: list[str], rows: list[list[str]], *, figures: bool = False) -> str:
    """With `figures`, the columns after the first align right."""
    widths = [max(3, *map(len, column)) for column in zip(header, *rows, strict=True)]
    columns = [(width, figures and place > 0) for place, width in enumerate(widths)]
    rule = [(":" if right else "").rjust(width, "-") for width, right in columns]

    def line(row: list[str]) -> str:
        cells = zip(row, columns, strict=True)
        padded = (text.rjust(n) if right else text.ljust(n) for text, (n, right) in cells)
        return f"| {' | '.join(padded)} |"

    return "\n".join(map(line, [header, rule, *rows]))
