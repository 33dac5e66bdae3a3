"""Streams: small batches through the planner and the engine that run every other job.

modes      how each node's rows come, and what cannot stream
cutting    the plan as stateless pieces between `states`, optimised once
passes     one chunk of the feeds through those pieces
stream     the loop: read, pass, commit to the `checkpoint`, deliver to `outlets`
history    whether a stream adds up with the batch jobs before it
summing    `sum_into` in a batch job
"""
