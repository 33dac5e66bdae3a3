"""TPC-H's tables, from tpchgen-cli, and its queries and their answers, from DuckDB."""

import re
import shutil
import subprocess
import sysconfig
import tempfile
from functools import cache
from importlib.resources import files
from pathlib import Path

import duckdb
import polars as pl

from benchmarks.inputs import FILES

GENERATOR = Path(sysconfig.get_path("scripts")) / "tpchgen-cli"
SPLIT_TABLES = ("lineitem", "orders", "partsupp", "part", "customer")


def _database() -> duckdb.DuckDBPyConnection:
    return duckdb.connect().execute("SET enable_progress_bar = false")


@cache
def texts() -> dict[int, str]:
    [extension] = Path(str(files("duckdb_extension_tpch"))).rglob("*.duckdb_extension")
    with _database() as database:
        database.load_extension(str(extension))
        found = database.sql("SELECT query_nr, query FROM tpch_queries()").fetchall()
    return {number: text.strip().removesuffix(";") for number, text in found}


def tables(root: Path, scale: float) -> Path:
    """A folder with a folder of Parquet files for each table. It is made once."""
    home = root / f"tpch-{scale:g}"
    if not home.exists():
        unfinished = home.with_name(f"{home.name}-unfinished")
        shutil.rmtree(unfinished, ignore_errors=True)
        unfinished.mkdir(parents=True)
        with tempfile.TemporaryDirectory(dir=root) as generated:
            options = ["--scale-factor", str(scale), "--output-dir", generated, "--quiet"]
            subprocess.run([GENERATOR, "parquet", *options], check=True)
            for file in Path(generated).iterdir():
                _rewrite(file, unfinished / file.stem)
        unfinished.rename(home)
    return home


def _rewrite(file: Path, folder: Path) -> None:
    """Daft cannot read the generator's string views. Several files let any engine spread a read."""
    folder.mkdir()
    with _database() as database:
        table = database.read_parquet(str(file))
        rows = -(-len(table) // (FILES if folder.name in SPLIT_TABLES else 1))
        for number, start in enumerate(range(0, len(table), rows)):
            table.limit(rows, start).write_parquet(str(folder / f"part-{number}.parquet"))


def tables_in(text: str, home: Path) -> list[Path]:
    return sorted(table for table in home.iterdir() if re.search(rf"\b{table.name}\b", text))


def answer(number: int, home: Path) -> pl.DataFrame:
    with _database() as database:
        for table in home.iterdir():
            database.read_parquet(f"{table}/*").create_view(table.name)
        return database.sql(texts()[number]).pl()
