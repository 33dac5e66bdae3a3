"""Records what PySpark answers, since it takes too long to start in every run of the tests.

After a change to the cases or to their table: python -m tests.sql.scalar_spark_answers
"""

import tempfile
from pathlib import Path

import polars as pl

from tests.sql.scalar_checks import split, table

ANSWERS = Path(__file__).with_suffix(".parquet")
SCALARS = split(r"""
    n / m; u / v; n div m; p div q; n % m; u % v; pmod(n, m); n + m * 2; -n; p * q - n; n ^ m; ~n
    n & m; n | m; n <=> m; x < y; n BETWEEN 0 AND m; n IN (1, NULL); b AND c OR NOT b; s IS NULL
    if(b, n, m); nvl(n, m); nvl2(n, s, t); nullif(n, m); greatest(n, m); least(s, t); 1L + n
    1.5D * n; CASE WHEN b THEN p ELSE 0 END; abs(n); exp(u); cbrt(u); pow(u, n); atan(u)
    atan2(u, v); pi(); sinh(u); cosh(u); tanh(u); degrees(u); radians(u); sqrt(u); sin(x); cos(u)
    tan(u); asin(u); acos(u); sign(x); log(u); ln(u); log10(u); log2(u); log(2, u); floor(u)
    ceil(u); floor(q); ceil(n); round(u); round(q, 2); round(1.005D + n, 2); round(n, -1)
    CAST(u AS INT); CAST(q AS INT); TRY_CAST(i AS INT); CAST(numeral AS INT)
    CAST(numeral AS DOUBLE); CAST(numeral AS DECIMAL(6, 2)); CAST(numeral AS BOOLEAN)
    CAST(1.005D + n AS DECIMAL(6, 2)); CAST(p AS DECIMAL); CAST(x AS STRING); CAST(tz AS STRING)
    CAST(q AS STRING); CAST(b AS STRING); CAST(stamp AS DATE); CAST(tz AS BIGINT)
    CAST(stamp AS TIMESTAMP); int(u); upper(s); lower(s); length(s); reverse(s); s || t
    concat(s, x); concat_ws('-', s, t, n); substring(s, n, m); substr(s, n); left(s, n); right(s, n)
    trim(s); ltrim(s); trim(BOTH 'a' FROM s); lpad(s, n, 'xy'); rpad(s, 6); repeat(s, n)
    replace(s, 'a', 'b'); translate(s, 'abc', 'x'); instr(s, t); locate('b', s); contains(s, t)
    startswith(s, t); endswith(s, t); ascii(s); md5(s); sha1(s); sha2(s, 256); hex(n); s LIKE '%\\%'
    s ILIKE 'a%'; s RLIKE 'b'; regexp_extract(s, '(a)(.)'); regexp_replace(s, '([a-c])', '<$1>')
    split(s, '[, ]'); d + INTERVAL 1 MONTH; d - INTERVAL 3 DAYS; tz + INTERVAL 2 HOURS; d - e; d + 1
    date_add(d, 2); date_sub(tz, 2); datediff(d, tz); add_months(d, 1); year(d); quarter(d)
    month(tz); day(d); dayofmonth(d); dayofweek(d); dayofyear(d); weekofyear(d); hour(tz)
    minute(tz); second(tz); last_day(d); extract(YEAR FROM d); trunc(d, 'MM')
    date_trunc('month', tz); to_date(stamp); to_date('03/2020/04', 'dd/yyyy/MM')
    to_timestamp('2020-01-02 03', 'yyyy-MM-dd HH'); date_format(tz, 'yyyy-MM-dd HH:mm:ss')
    array(n, m); l[0]; l[m]; element_at(l, -1); size(l); sort_array(l); sort_array(l, false)
    array_sort(l); array_min(l); array_max(l); concat(l, k); transform(l, (z, pos) -> z + pos)
    filter(l, z -> z > 1); named_struct('a', n).a; struct(n, s)
""")
AGGREGATES = split("""
    count(DISTINCT n, m); sum(p); avg(n); min(s); max(d); every(c); max_by(n, id); min_by(s, id)
    count_if(n > 6); sort_array(collect_list(n)); sort_array(collect_set(n)); size(array_agg(s))
    stddev(u); var_pop(n); corr(u, v); covar_samp(u, n); median(p); percentile(n, 0.3); bit_or(n)
    collect_list(n) FILTER (WHERE false)
""")


def query(texts, ending=""):
    named = (f"{text} AS c{place}" for place, text in enumerate(texts))
    return f"SELECT {', '.join(named)} FROM data {ending}"


GROUPED = query(AGGREGATES, "GROUP BY b ORDER BY b")


def record(folder):
    """With the settings that sqlglot assumes: a bad cast or a division by zero is NULL."""
    from pyspark.sql import SparkSession

    settings = {
        "spark.sql.ansi.enabled": "false",
        "spark.sql.legacy.sizeOfNull": "false",
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.shuffle.partitions": "1",
        "spark.sql.codegen.factoryMode": "NO_CODEGEN",
        "spark.sql.codegen.wholeStage": "false",
        "spark.sql.warehouse.dir": folder,
        "spark.driver.host": "127.0.0.1",
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
    }
    spark = SparkSession.builder.master("local[1]").config(map=settings).getOrCreate()
    table().drop("clock", "span").write_parquet(f"{folder}/data.parquet")
    spark.read.parquet(f"{folder}/data.parquet").createOrReplaceTempView("data")
    columns = [c for text in (query(SCALARS), GROUPED) for c in spark.sql(text).toArrow().columns]
    spark.stop()
    answers = zip([*SCALARS, *AGGREGATES], map(pl.Series, columns), strict=True)
    pl.DataFrame({text: each.implode() for text, each in answers}).write_parquet(
        ANSWERS, statistics=False
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        record(scratch)
