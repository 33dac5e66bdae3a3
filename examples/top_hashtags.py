"""The top three hashtags of the last ten minutes, every five minutes.

It makes up an hour of posts, and drops them into a watched folder a minute at a time.
"""

import json
import random
import re
import tempfile
from datetime import datetime, timedelta
from pathlib import Path

import scaldbook as sb

MINUTE = timedelta(minutes=1)
TAGS = ["#tea", "#croquet", "#tarts", "#riddles", "#caucus", "#lobsters"]


def top_hashtags(posts):
    """`posts` may be a stream or a batch pipe."""
    return (
        posts.map(time=lambda time: datetime.fromisoformat(time))
        .flat_map(tag=lambda text: re.findall(r"#\w+", text.lower()))
        .window("time", length=10 * MINUTE, slide=5 * MINUTE, lateness=2 * MINUTE)
        .group_by("window_end", "tag")
        .size("n")
        .group_by("window_end")
        .sort_by("n", "tag", reverse=[True, False])
        .take(3)
    )


def posts_of(minute):
    """The fashion moves on every ten minutes. A post is up to a minute and a half old."""
    rng, now = random.Random(minute), datetime(2024, 5, 4, 12) + minute * MINUTE
    weights = [4 if at == minute // 10 else 1 for at in range(len(TAGS))]
    for _ in range(50):
        time = now - timedelta(seconds=rng.randrange(90))
        yield {
            "time": time.isoformat(),
            "text": "Curious! " + " ".join(rng.choices(TAGS, weights, k=2)),
        }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        (folder := Path(scratch, "posts")).mkdir()
        posts = sb.Watch(sb.JsonLine(folder), fields=["time", "text"])
        with top_hashtags(posts).write(output := sb.Csv(Path(scratch, "top"))).start() as stream:
            for minute in range(60):
                lines = (json.dumps(post) + "\n" for post in posts_of(minute))
                (folder / f"{minute:02}.jsonl").write_text("".join(lines))
                if minute % 20 == 19:
                    print(f"Windows have closed up to {stream.drain().progress.watermark:%H:%M}.")
            stream.drain().stop(close_windows=True)
        top = output.sort_by("window_end", "n", "tag", reverse=[False, True, False]).collect()
    for end, tag, n in top:
        print(f"{end:%H:%M}  {tag:10} {n}")
