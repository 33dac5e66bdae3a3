"""How true a preview's rows are, in plain words."""

from scaldbook.display.markup import Markup, joined, tag
from scaldbook.display.text import size
from scaldbook.runners.kinds import Kind
from scaldbook.runners.preview import Sampled

_MEANINGS: dict[Kind, str] = {
    "exact": "{what} from the whole input ({total})",
    "real": "{what} from {read} of {total}; each is in the full result, which has more",
    "sampled": "{what} from {read} of {total}; values will change in a full run",
}


def meaning(sampled: Sampled, what: str) -> str:
    """`what` is what came of the reading, such as "20 rows"."""
    read = sum(read for read, _ in sampled.reads.values())
    total = sum(total for _, total in sampled.reads.values())
    return _MEANINGS[sampled.kind].format(what=what, read=size(read), total=size(total))


def kind_markup(kind: Kind, words: str) -> Markup:
    return joined(tag("mark", kind, css=f"sb-pill sb-{kind}"), " ", tag("span", words))
