"""Write logs.csv, users.csv and ratings.csv beside this file. They are the same at every run."""

import csv
import random
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, datetime, timedelta
from pathlib import Path

USERS = [f"u{number:03}" for number in range(1, 201)]
COUNTRIES = {"US": 30, "IN": 18, "DE": 12, "BR": 12, "JP": 10, "FR": 8, "NG": 6, "NZ": 4}
PLANS = {"free": 70, "plus": 22, "team": 8}
STATUSES = {200: 84, 304: 6, 403: 2, 404: 6, 500: 2}
SECTIONS = {
    "films": ["top", "new", "comedy", "mystery", "space", "nature"],
    "search": ["titles", "genres"],
    "account": ["profile", "billing", "watchlist"],
    "help": ["playback", "plans"],
}
FILMS = {
    "space": [
        "The Ninth Moon of Tessaly",
        "Cold Orbit Freight",
        "A Signal from Vesper Deep",
        "Last Shuttle to Ganymede Quay",
        "The Ion Cartographers",
        "Dust Between Two Suns",
    ],
    "mystery": [
        "The Locked Greenhouse",
        "Nobody Rang at Nine",
        "A Ledger in the Marsh",
        "The Lighthouse Alibi",
        "Seven Keys, Six Doors",
        "Fog on Platform Twelve",
    ],
    "comedy": [
        "My Landlord Is a Goose",
        "The Accidental Marching Band",
        "Two Weddings, One Cake",
        "Please Return the Canoe",
        "The Worst Bakery in Town",
        "Uncles on Ice",
    ],
    "nature": [
        "A Year Under the Kelp",
        "Where the Lichen Grows",
        "The Long Walk of the Beetles",
        "Rivers Without Names",
        "Night Shift in the Hedgerow",
        "Salt, Wind and Terns",
    ],
}


def weighted(rng: random.Random, weights: dict):
    return rng.choices(list(weights), list(weights.values()))[0]


def users(rng: random.Random) -> Iterator[tuple]:
    for user in USERS:
        signup = date(2023, 1, 1) + timedelta(days=rng.randrange(730))
        yield user, weighted(rng, COUNTRIES), weighted(rng, PLANS), signup


def logs(rng: random.Random) -> Iterator[tuple]:
    """A week of visits, each a few requests close together. Some users come far more often."""
    activity = {user: 1 / rank**0.7 for rank, user in enumerate(rng.sample(USERS, len(USERS)), 1)}
    for _ in range(800):
        user = weighted(rng, activity)
        time = datetime(2025, 3, 3) + timedelta(seconds=rng.randrange(7 * 86_400 - 3_600))
        for _ in range(rng.randint(1, 9)):
            time += timedelta(seconds=rng.randint(2, 240))
            section = rng.choices(list(SECTIONS), [6, 3, 2, 1])[0]
            url = f"/{section}/{rng.choice(SECTIONS[section])}"
            status = weighted(rng, STATUSES)
            size = int(rng.lognormvariate(9, 0.8)) if status == 200 else rng.randint(120, 900)
            yield time.isoformat(), user, url, status, size


def ratings(rng: random.Random) -> Iterator[tuple]:
    """Each user has a taste for each genre, and watches more of what they like."""
    quality = {film: rng.gauss(0, 0.3) for films in FILMS.values() for film in films}
    for user in USERS:
        for films in FILMS.values():
            taste = rng.gauss(0, 1)
            for film in films:
                if rng.random() < 0.55 + 0.15 * taste:
                    stars = round(3.1 + taste + quality[film] + rng.gauss(0, 0.5))
                    yield user, film, min(5, max(1, stars))


def write(name: str, header: Sequence[str], rows: Iterable[tuple]) -> None:
    with Path(__file__).with_name(name).open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([header, *rows])


if __name__ == "__main__":
    write("users.csv", ["user", "country", "plan", "signup"], users(random.Random(1)))
    write("logs.csv", ["time", "user", "url", "status", "bytes"], sorted(logs(random.Random(2))))
    write("ratings.csv", ["user", "movie", "rating"], ratings(random.Random(3)))
