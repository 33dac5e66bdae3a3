"""For each word, the byte offsets of the lines that hold it."""

import re

from scaldbook import TextLine, ToList

result = (
    TextLine("sample_data/alice.txt")
    .flat_map(word=lambda line: re.findall("[a-z]+", line.lower()))
    .unique("word", "offset")
    .group_by("word")
    .sort_by("offset")
    .aggregate(offsets=ToList("offset"))
    .sort_by("word")
)

if __name__ == "__main__":
    print(result.to_pandas())
