"""One word count, as a batch job and as a stream. They add up, and nothing counts twice.

mkdir texts && cp sample_data/alice.txt texts
scaldbook run live_word_count.py --input texts --store counts
scaldbook run live_word_count.py --input texts --store counts --follow

While that runs, add files to `texts`, and read `sb.Store("counts")` from any process.
"""

import re

import scaldbook as sb


def word_counts(lines):
    words = lines.flat_map(word=lambda line: re.findall("[a-z]+", line.lower()))
    return words.group_by("word").size("n")


class LiveWordCount(sb.Job):
    """Counts the words of a folder's files into a store."""

    def build(self, args):
        files = sb.TextLine(args.required("input", help="a folder of text files"))
        follows = args.boolean("follow", help="go on with new files, until Ctrl-C")
        store = sb.Store(args.required("store", help="the folder that holds the counts"))
        return word_counts(sb.Watch(files) if follows else files).sum_into(store)
