"""Where each public name comes from. `scaldbook` reads this, and imports a name on first use."""

# ruff: noqa: F401
from scaldbook.algebra.sketches.base import Sketch
from scaldbook.algebra.sketches.decayed import Decayed
from scaldbook.algebra.sketches.distinct import HyperLogLog, MinHash
from scaldbook.algebra.sketches.lookups import BloomFilter, CountMin
from scaldbook.algebra.sketches.moments import Moments
from scaldbook.algebra.sketches.quantiles import Quantiles
from scaldbook.algebra.sketches.ranked import FrequentItems, TopK
from scaldbook.credentials import Secret
from scaldbook.display.plan import Plan
from scaldbook.display.plot import Plot
from scaldbook.display.preview import Preview
from scaldbook.dsl.aggregators import (
    Aggregator,
    All,
    Any,
    Count,
    CountDistinct,
    First,
    Fold,
    Largest,
    Last,
    Max,
    MaxBy,
    Mean,
    Min,
    MinBy,
    MkString,
    Quantile,
    Reduce,
    Smallest,
    Stdev,
    Sum,
    ToList,
    ToSet,
)
from scaldbook.dsl.analytics import (
    CumeDist,
    DenseRank,
    Lag,
    Lead,
    Moving,
    Nth,
    Ntile,
    PercentRank,
    Rank,
    RowNumber,
    Running,
)
from scaldbook.dsl.args import Args, ArgumentError
from scaldbook.dsl.binary_taps import Avro, SequenceFile
from scaldbook.dsl.custom_taps import CustomTap
from scaldbook.dsl.feeds import Kafka, Socket, Watch
from scaldbook.dsl.groups import Group
from scaldbook.dsl.handle import JobHandle, attach, jobs
from scaldbook.dsl.job import Job
from scaldbook.dsl.laws import LawError, check_laws
from scaldbook.dsl.matrix import Matrix
from scaldbook.dsl.pipe import Pipe
from scaldbook.dsl.running import run, submit
from scaldbook.dsl.sketches import ApproxDistinct, ApproxQuantile, HeavyHitters, Histogram, ToSketch
from scaldbook.dsl.sql import sql
from scaldbook.dsl.store import Store
from scaldbook.dsl.store_taps import Database, Mongo
from scaldbook.dsl.stream import start, streams
from scaldbook.dsl.stream_handle import StreamHandle
from scaldbook.dsl.tap import Tap
from scaldbook.dsl.taps import Csv, JsonLine, Null, Parquet, Rows, TextLine, Tsv
from scaldbook.dsl.testing import JobTest
from scaldbook.dsl.typed import TypedPipe
from scaldbook.dsl.typed_groups import Grouped
from scaldbook.dsl.vector import Vector
from scaldbook.errors import (
    ClusterError,
    ConvergenceError,
    LimitError,
    PlanError,
    ReadError,
    ScaldbookError,
    StepError,
    WriteError,
)
from scaldbook.formats.dates import DateRange
from scaldbook.lambdas.counters import counter
from scaldbook.lambdas.per_worker import per_worker
from scaldbook.runners.ray import cached_file, connect, disconnect, shutdown
from scaldbook.settings import configure
