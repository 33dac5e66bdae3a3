"""For each film, the three whose ratings correlate best with its own: a self-join on the user."""

import math

from scaldbook import Count, Csv, Sum

FEWEST_RATERS = 10


def correlation(n, x, y, xx, yy, xy):
    spread = math.sqrt((n * xx - x * x) * (n * yy - y * y))
    return (n * xy - x * y) / spread if spread else 0.0


ratings = Csv("sample_data/ratings.csv")

result = (
    ratings.join(ratings, on="user", suffix="2")
    .filter(lambda movie, movie2: movie != movie2)
    .group_by("movie", "movie2")
    .aggregate(
        n=Count(),
        x=Sum("rating"),
        y=Sum("rating2"),
        xx=Sum(lambda rating: rating * rating),
        yy=Sum(lambda rating2: rating2 * rating2),
        xy=Sum(lambda rating, rating2: rating * rating2),
    )
    .filter(lambda n: n >= FEWEST_RATERS)
    .map(score=correlation)
    .project("movie", "movie2", "score")
    .group_by("movie")
    .sort_by("score", "movie2", reverse=[True, False])
    .take(3)
    .sort_by("movie")
)

if __name__ == "__main__":
    print(result.to_pandas())
