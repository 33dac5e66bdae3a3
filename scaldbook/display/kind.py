"""How true a preview's rows are, in plain words."""

import re

from scaldbook.display.markup import Markup, joined, tag
from scaldbook.errors import shown_size
from scaldbook.runners.kinds import Kind
from scaldbook.runners.preview import Sampled

_MEANINGS: dict[Kind, str] = {
    "exact": "{what} from the whole input ({total})",
    "real": "{what} from {read} of {total}; each is in the full result, which may have more",
    "sampled": "{what} from {read} of {total}; values will change in a full run",
}
_OF_A_FEED: dict[Kind, str] = {
    "real": "{what} from a glimpse of the feed; a stream gives more",
    "sampled": "{what} from a glimpse of the feed; values will change in a stream",
}
_SIZE = re.compile(r"([\d.]+ [kMGTP]?B)")
_FROM_A_PART = "{what}, the full result, which took only {read} of {total}"


def meaning(sampled: Sampled, what: str) -> str:
    """`what` is what came of the reading, such as "20 rows"."""
    if sampled.is_endless and sampled.kind in _OF_A_FEED:
        return _OF_A_FEED[sampled.kind].format(what=what)
    read = sum(read for read, _ in sampled.reads.values())
    total = sum(total for _, total in sampled.reads.values())
    words = _FROM_A_PART if sampled.kind == "exact" and read < total else _MEANINGS[sampled.kind]
    part = "part" if sampled.kind != "exact" and read >= total else shown_size(read)
    return words.format(what=what, read=part, total=shown_size(total))


def kind_markup(kind: Kind, words: str) -> Markup:
    parts = enumerate(_SIZE.split(words))
    unbroken = (tag("span", part, css="sb-whole") if index % 2 else part for index, part in parts)
    outline = "border: 1px solid gray; border-radius: 9px; padding: 0 7px"
    return joined(tag("span", kind, css=f"sb-pill sb-{kind}", style=outline), " ", *unbroken)
