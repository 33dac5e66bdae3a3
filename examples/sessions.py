"""A click log cut into sessions. A user's session ends after half an hour without a click."""

from datetime import timedelta

from scaldbook import Count, Csv, First, Max, Min

GAP = timedelta(minutes=30)


def advance(state, time):
    session, previous = state
    return session + (previous is None or time - previous > GAP), time


result = (
    Csv("sample_data/logs.csv")
    .group_by("user")
    .sort_by("time")
    .scan("time", ["session", "latest"], (0, None), advance)
    .group_by("user", "session")
    .aggregate(start=Min("time"), end=Max("time"), clicks=Count(), landing=First("url"))
    .sort_by("user", "session")
)

if __name__ == "__main__":
    print(result.to_pandas())
