"""A job that repeats until it is done: the connected components of a graph.

scaldbook run components.py --edges edges.csv --work out/rounds --output out/components.csv
"""

import itertools

import scaldbook as sb


class Components(sb.Job):
    """Labels each node with the least node that it can reach."""

    def build(self, args):
        one_way = sb.Csv(args.required("edges", help="a CSV file with the fields `a` and `b`"))
        work = args.required("work", help="a folder for the rounds")
        output = sb.Csv(args.required("output"))
        edges = one_way.map_to(node=lambda a: a, other=lambda b: b)
        edges += one_way.map_to(node=lambda b: b, other=lambda a: a)
        labels = edges.unique("node").map(label=lambda node: node)

        # A run may not write over its input, so two files take turns.
        for turn in itertools.cycle("ab"):
            stored = sb.Parquet(f"{work}/{turn}.parquet")
            offers = edges.join(labels, on="node").map_to(
                node=lambda other: other, offer=lambda label: label
            )
            best = offers.group_by("node").min("offer").join(labels, on="node")
            report = yield best.map(label=lower).project("node", "label").write(stored)
            labels = stored
            if not report.counters.get("changed"):
                return labels.sort_by("node").write(output)


def lower(label, offer):
    if offer < label:
        sb.counter("changed").add()
    return min(label, offer)
