"""How long previews take: `python -m benchmarks.previews`.

Before each timed preview the cache is cleared and the files are touched, so nothing is remembered.
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

import numpy as np
import polars as pl

import scaldbook as sb
from benchmarks.__main__ import DATA
from benchmarks.engines import DAFT, POLARS, RAY_DATA, SPARK, Engine
from benchmarks.engines.scaldbook import logs
from benchmarks.engines.shown import ROWS, Shown
from benchmarks.harness import START_SECONDS
from benchmarks.inputs import prepare
from benchmarks.jobs import CORE
from benchmarks.process import Process
from scaldbook.display.preview import Preview
from scaldbook.runners.preview import cache

LOGS = next(job for job in CORE if job.name == "logs")
SMALL_SCALE, TIMES = 0.06, 100
PEERS = {engine.name: engine for engine in (DAFT, SPARK, RAY_DATA)}
JOINED_ROWS, RARITY = 3_000_000, 100_000
FEW_FILES, MANY_FILES = 10, 10_000

Check = Callable[[Preview], bool]


def timed(
    build: Callable[[], sb.Pipe],
    folder: Path,
    check: Check,
    repeats: int,
    before: Callable[[], sb.Pipe] | None = None,
) -> float:
    """The median seconds from building a pipe to its rows, after a preview of the one `before`."""
    runs = []
    for _ in range(1 + repeats):
        cache.clear()
        for file in folder.iterdir():
            file.touch()
        if before:
            before().preview()
        start = time.perf_counter()
        preview = build().preview()
        runs.append(time.perf_counter() - start)
        if not preview.rows or not check(preview):
            raise SystemExit(f"A preview of {folder.name} is wrong:\n{preview!r}")
    return statistics.median(runs[1:])


def shown(
    engine: Engine, small: Path, large: Path, totals: dict, repeats: int, limit: float
) -> float:
    """A peer's median seconds, or infinity if one run took longer than the limit."""
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home,
        closing(Process(Shown(**vars(engine)), Path(home))) as process,
    ):
        process.start(START_SECONDS)
        process.run(LOGS, [str(small)], START_SECONDS)
        try:
            runs = [process.run(LOGS, [str(large)], limit) for _ in range(repeats)]
        except TimeoutError:
            return float("inf")
        rows = dict(pl.read_parquet(runs[-1][1]).select("section", "bytes").iter_rows())
    if len(rows) != min(ROWS, len(totals)) or not rows.items() <= totals.items():
        raise SystemExit(f"{engine.title} gave {rows}.")
    return statistics.median(seconds for seconds, _ in runs)


def repeated(small: Path, folder: Path) -> Path:
    folder.mkdir()
    for file in small.iterdir():
        header, body = file.read_bytes().split(b"\n", 1)
        with (folder / file.name).open("wb") as output:
            output.writelines([header, b"\n", *[body] * TIMES])
    return folder


def divided(small: Path, folder: Path, files: int) -> Path:
    folder.mkdir()
    texts = [file.read_bytes().splitlines(keepends=True) for file in sorted(small.iterdir())]
    header, lines = texts[0][0], [line for text in texts for line in text[1:]]
    for number in range(files):
        own = lines[len(lines) * number // files : len(lines) * (number + 1) // files]
        (folder / f"{number:05}.csv").write_bytes(header + b"".join(own))
    return folder


def size(folder: Path) -> str:
    return f"{sum(file.stat().st_size for file in folder.iterdir()) / 1e6:,.0f} MB"


def grouped(scratch: Path, options: argparse.Namespace) -> Iterator[tuple[str, ...]]:
    small = Path(*prepare(LOGS, DATA, SMALL_SCALE * options.scale))
    large, repeats = repeated(small, scratch / "large"), options.repeats
    sums = dict(POLARS.build(LOGS, [str(small)]).collect().select("section", "bytes").iter_rows())

    def check(preview: Preview) -> bool:
        return all(0 < total <= sums[section] * TIMES for section, total, *_ in preview.rows)

    def first(folder: Path) -> float:
        return timed(lambda: logs(str(folder)), folder, check, repeats)

    def ending(unit: int) -> Callable[[], sb.Pipe]:
        return lambda: logs(str(large)).map(size=lambda bytes: bytes / unit)

    def row(what: str, ours: float, against: str, theirs: float, target: str) -> tuple[str, ...]:
        ratio = f"{ours / theirs:.2f}x the time" if "within" in target else f"{theirs / ours:.1f}x"
        return what, f"{ours:.3f}", against, f"{theirs:.3f}", ratio, target

    what, ours = f"first preview of a grouped job on {size(large)}", first(large)
    yield row(what, ours, f"the same on {size(small)}", first(small), "within 1.5x")
    edited = timed(ending(1024), large, check, repeats, before=ending(1000))
    whole = timed(ending(1024), large, check, repeats)
    yield row("preview after an edit to the last step", edited, "the first preview", whole, "3x")
    few, many = (divided(small, scratch / str(n), n) for n in (FEW_FILES, MANY_FILES))
    spread = f"first preview of {size(many)} in {MANY_FILES:,} files"
    yield row(spread, first(many), f"the same in {FEW_FILES}", first(few), "within 1.5x")
    totals = {section: total * TIMES for section, total in sums.items()}
    for peer in map(PEERS.__getitem__, options.peers):
        theirs = shown(peer, small, large, totals, repeats, options.limit)
        stopped = f", stopped at {options.limit:g} s" if theirs > options.limit else ""
        yield row(
            what, ours, f"`show()` in {peer.title}{stopped}", min(theirs, options.limit), "20x"
        )


def searched(scratch: Path, options: argparse.Namespace) -> Iterator[tuple[str, ...]]:
    """Each file has every key once, in an order of its own, and the key's match in the next."""
    folder, height = scratch / "keys", int(JOINED_ROWS * options.scale)
    folder.mkdir()
    for seed, (key, value) in enumerate(["ab", "bc", "cd", "de"]):
        keys = np.random.default_rng(seed).permutation(height)
        columns = {key: keys, value: (7 * keys + 3) % height, f"{key}_name": keys.astype(str)}
        frame = pl.DataFrame(columns).with_columns(
            pl.format("name-{}", pl.nth(2)).alias(f"{key}_name")
        )
        frame.write_csv(folder / f"{key}.csv")

    def joined(keys: str) -> sb.Pipe:
        pipe = sb.Csv(folder / "a.csv")
        for key in keys:
            pipe = pipe.join(sb.Csv(folder / f"{key}.csv"), key)
        return pipe

    def check(preview: Preview) -> bool:
        table = preview.to_pandas()
        keys = table[[name for name in "abcde" if name in table]].to_numpy(int)
        return preview.kind != "sampled" and ((7 * keys[:, :-1] + 3) % height == keys[:, 1:]).all()

    pipes = {
        f"a filter that keeps 1 row in {RARITY:,}": lambda: joined("").filter(
            lambda a: a % RARITY == 7
        ),
        "a join": lambda: joined("b"),
        "a chain of three joins": lambda: joined("bcd"),
    }
    for what, build in pipes.items():
        seconds, preview = timed(build, folder, check, options.repeats), build().preview()
        late = any("out of time" in note for note in preview.notes)
        shows = f"{len(preview.rows)} {preview.kind} rows{', out of time' * late}"
        yield f"{what}, on files of {height:,} rows", f"{seconds:.3f}", "", "", shows, "within 2 s"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the inputs' rows")
    parser.add_argument("--repeats", type=int, default=3, help="timed runs after the warm-up")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS))
    parser.add_argument("--limit", type=float, default=25, help="seconds for one run of a peer")
    options = parser.parse_args()
    print("| Preview | Seconds | Against | Seconds | Result | Target |\n|" + " --- |" * 6)
    with tempfile.TemporaryDirectory() as scratch:
        for part in (searched, grouped):
            for row in part(Path(scratch), options):
                print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
