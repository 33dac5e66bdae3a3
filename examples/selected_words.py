"""How often each character is named: a join with a side small enough to copy to every task."""

import re

from scaldbook import Rows, TextLine

characters = Rows(
    [
        ("alice", "child"),
        ("queen", "card"),
        ("king", "card"),
        ("rabbit", "animal"),
        ("cat", "animal"),
    ],
    ["word", "kind"],
)

result = (
    TextLine("sample_data/alice.txt")
    .flat_map_to(word=lambda line: re.findall("[a-z]+", line.lower()))
    .join_with_tiny(characters, on="word")
    .group_by("word", "kind")
    .size("mentions")
    .sort_by("mentions", reverse=True)
)

if __name__ == "__main__":
    print(result.to_pandas())
