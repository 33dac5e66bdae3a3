"""Each user's latest request, beside their plan."""

from scaldbook import Csv

result = (
    Csv("sample_data/logs.csv")
    .group_by("user")
    .sort_by("time", reverse=True)
    .take(1)
    .join(Csv("sample_data/users.csv"), on="user")
    .project("user", "plan", "time", "url")
    .sort_by("user")
)

if __name__ == "__main__":
    print(result.to_pandas())
