"""A job as a program.

scaldbook run word_count.py --input sample_data/alice.txt --output out/counts.tsv --skip the and
"""

import re

import scaldbook as sb


class WordCount(sb.Job):
    """Counts the words of a text."""

    def build(self, args):
        lines = sb.TextLine(args.required("input", help="a text file, a folder or a glob"))
        skipped = set(args.list("skip", help="words to leave out"))
        fewest = args.optional("min-count", 1, help="leave out rarer words")
        return (
            lines.flat_map(word=lambda line: re.findall("[a-z]+", line.lower()))
            .filter(lambda word: word not in skipped)
            .group_by("word")
            .size("n")
            .filter(lambda n: n >= fewest)
            .sort_by("n", "word", reverse=[True, False])
            .write(sb.Tsv(args.required("output")))
        )
