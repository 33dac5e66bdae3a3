"""Running a plan, as it was written, on a sample of each source. It writes nothing.

`sampler` gives each node its own part, from those of its inputs. Where that leaves too few rows,
or a join lacks their matches, `further` has a `search` or a `lookup` read on, and `screening` uses
both for a filter after a join. `story` then picks what each node shows.
"""

from scaldbook.runners.preview.sampler import sample_plan
from scaldbook.runners.preview.story import Sampled

__all__ = ["Sampled", "sample_plan"]
