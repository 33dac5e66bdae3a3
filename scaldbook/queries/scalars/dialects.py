"""The dialects whose meaning is known, and not just their syntax."""

from scaldbook.queries.scalars import (  # noqa: F401
    list_rules,
    rules,
    spark,
    standard,
    text_rules,
    time_rules,
)
from scaldbook.queries.scalars.builder import Key, Rule, unsupported

NAMES = ("duckdb", *sorted({*spark.DIALECTS, *standard.DIALECTS}))


def rule_for(dialect: str, key: Key) -> Rule | None:
    """None for a node that means what it does in DuckDB."""
    if dialect in spark.DIALECTS:
        return spark.rule_for(key)
    return None if dialect == "duckdb" else standard.DIALECTS[dialect].get(key, unsupported)


def aggregate_for(dialect: str, name: str) -> str | None:
    """The aggregate that gives the dialect's answers for this one, if there is one."""
    if dialect in spark.DIALECTS:
        return spark.AGGREGATES.get(name)
    return name if dialect == "duckdb" else standard.AGGREGATES[dialect].get(name)
