"""Streams: small batches through the planner and the engine that run every other job.

modes      how each node's rows come, and what cannot stream
cutting    the plan as stateless pieces between `states`, optimised once
passes     one chunk of the feeds through those pieces
stream     the loop: read, pass, commit to the `checkpoint`, deliver to `outlets`
history    whether a stream adds up with the batch jobs before it
summing    `sum_into` in a batch job
"""

from typing import TYPE_CHECKING

from scaldbook.lazy import on_first_use

if TYPE_CHECKING:
    from scaldbook.runners.streams.serving import serve as serve
    from scaldbook.runners.streams.summing import Summing as Summing
else:
    __getattr__ = on_first_use(__name__, __file__)
