"""150 functions of the kind that PySpark and Scalding tutorials and questions are made of.

Parameter names pick columns of `FIELDS`. The list is not tuned to the compiler: some of these
functions run as Python.
"""

import functools
import hashlib
import json
import math
import operator
import re
import string
from collections import Counter
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import NamedTuple
from urllib.parse import urlparse


class Rating(NamedTuple):
    user: int
    movie: str
    stars: float


@dataclass(frozen=True)
class Order:
    item: str
    price: float
    qty: int

    @property
    def total(self):
        return self.price * self.qty


FIELDS = {
    "line": [
        "The quick brown fox",
        "  Jumps over\tthe lazy dog. ",
        "Ça va, l'été? #sun #Sea",
        "a a b",
    ],
    "name": ["ada lovelace", "Grace Hopper", "ÉMILE zola", "Alan M. Turing"],
    "email": ["ada@example.com", "G.H@Navy.example.org", "e@z.example", "not-an-address@x"],
    "url": ["/shop/cart?id=7", "/blog/2020/post.html", "/", "/img/logo.PNG"],
    "csv": ["1,apple,2.5", "22,pear,10", "3,fig,0.75", "40,plum,1e3"],
    "log": [
        '10.0.0.1 - - [10/Oct/2020:13:55:36 -0700] "GET /index.html HTTP/1.0" 200 2326',
        '10.0.0.2 - bob [01/Jan/2021:00:00:01 +0000] "POST /login HTTP/1.1" 401 -',
        '192.168.1.9 - - [28/Feb/2021:23:59:59 +0530] "GET /café HTTP/1.1" 404 17',
        '10.0.0.3 - - [15/Jun/2021:08:30:00 +0200] "HEAD / HTTP/1.1" 500 0',
    ],
    "doc": ['{"id": 1}', '{"id": 2, "tag": "x"}', '{"id": 3}', '{"id": 4}'],
    "digits": ["12", "007", "-5", "123456"],
    "phone": ["(555) 010-9999", "555.010.1234", "5550100000", "+1 555 010 7777"],
    "country": ["US", "fr", "DE", "BR"],
    "nickname": ["Al", None, "", "Bo"],
    "status": [200, 404, 500, 301],
    "age": [7, 18, 42, 80],
    "qty": [1, 3, 12, 250],
    "size": [0, 1536, 5_000_000, 123],
    "epoch": [1_600_000_000, 86_399, 1_700_000_123, 951_782_400],
    "score": [91, None, 55, 78],
    "price": [19.99, 2.675, 100.0, 0.5],
    "discount": [0.0, 0.1, 0.25, 0.05],
    "lat": [48.85, -33.87, 0.0, 40.71],
    "lon": [2.35, 151.21, 0.0, -74.0],
    "amount": [Decimal("10.50"), Decimal("0.99"), Decimal("-3.00"), Decimal("1200.00")],
    "ok": [True, False, True, False],
    "stamp": [
        "2020-01-05 09:30:00",
        "2021-12-31 23:59:59",
        "2024-02-29 00:00:00",
        "1999-07-04 12:00:01",
    ],
    "iso": [
        "2020-01-05T09:30:00Z",
        "2021-12-31T23:59:59.123Z",
        "2024-02-29T00:00:00+01:00",
        "1999-07-04T12:00:01Z",
    ],
    "us_date": ["1/5/2020", "12/31/2021", "02/29/2024", "7/4/1999"],
    "when": [
        datetime(2020, 1, 5, 9, 30),
        datetime(2021, 12, 31, 23, 59, 59),
        datetime(2024, 2, 29),
        datetime(1999, 7, 4, 12, 0, 1, 500),
    ],
    "until": [
        datetime(2020, 1, 5, 9, 45),
        datetime(2022, 1, 2),
        datetime(2024, 2, 29),
        datetime(2000, 1, 1),
    ],
    "day": [date(2020, 1, 5), date(1985, 12, 31), date(2024, 2, 29), date(1999, 7, 4)],
    "tags": [["spark", "python"], ["scala"], ["b", "a", "b"], ["Python", "", "ray"]],
    "counts": [[3, 1, 2], [10], [5, 5, -1, 0], [7, 8]],
    "vector": [[0.1, 0.2, 0.3], [1.0, 0.0, -1.0], [3.0, 4.0, 0.0], [2.5, 2.5, 2.5]],
    "kv": [("a", 1), ("b", 22), ("the", 300), ("z", 0)],
    "joined": [("a", (10.0, 4)), ("b", (1.5, 1)), ("c", (0.0, 3)), ("d", (7.0, 2))],
    "address": [
        {"city": "Paris", "zip": "75001"},
        {"city": "Oslo", "zip": None},
        {"city": "Lima", "zip": "15001"},
        {"city": "", "zip": "0"},
    ],
    "rating": [
        Rating(1, "Up", 4.5),
        Rating(2, "Heat", 3.0),
        Rating(1, "Big", 1.0),
        Rating(9, "Jaws", 5.0),
    ],
    "order": [
        Order("pen", 1.5, 4),
        Order("ink", 12.0, 1),
        Order("pad", 3.25, 10),
        Order("cap", 0.1, 3),
    ],
}

STOP_WORDS = {"the", "a", "an", "over"}
COUNTRIES = {"US": "United States", "DE": "Germany", "FR": "France"}
RATES = {"US": 0.07, "fr": 0.2, "DE": 0.19, "BR": 0.17}
WEEKDAYS = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]
KEYWORDS = ["fox", "dog", "sun"]
SENTIMENT = {"quick": 2, "lazy": -2, "fox": 1}
CUTOFF = date(2000, 1, 1)
LOG = re.compile(r'^(\S+) \S+ (\S+) \[([^\]]+)\] "(\w+) (\S+) [^"]*" (\d{3}) (\d+|-)')
REQUEST = re.compile(r'"(?P<method>[A-Z]+) (?P<path>\S+)')
NO_PUNCTUATION = str.maketrans("", "", string.punctuation)


def age_group(age):
    if age < 13:
        return "child"
    if age < 20:
        return "teen"
    if age < 65:
        return "adult"
    return "senior"


def grade(score):
    """A letter for a score, if there is one."""
    if score is None:
        return None
    for floor, letter in [(90, "A"), (75, "B"), (60, "C")]:
        if score >= floor:
            return letter
    return "F"


def parse_log(log):
    match = LOG.match(log)
    if not match:
        return None
    host, _, _, method, path, status, size = match.groups()
    return host, method, path, int(status), 0 if size == "-" else int(size)


def parse_csv(csv):
    key, item, price = csv.split(",")
    return {"key": int(key), "item": item, "price": float(price)}


def safe_int(digits):
    try:
        return int(digits)
    except ValueError:
        return None


def haversine(lat, lon, lat0=51.5, lon0=-0.12):
    north, east = math.radians(lat - lat0), math.radians(lon - lon0)
    a = math.sin(north / 2) ** 2
    a += math.cos(math.radians(lat0)) * math.cos(math.radians(lat)) * math.sin(east / 2) ** 2
    return 2 * 6371 * math.asin(math.sqrt(a))


def clean(text):
    text = text.lower().strip()
    return re.sub(r"[^a-z0-9\s]", "", text)


def tokenize(line):
    return [word for word in clean(line).split() if word not in STOP_WORDS]


def shipping(price, qty, country):
    cost = 5.0 if country == "US" else 15.0
    if price * qty > 100:
        cost = 0.0
    return cost


def human_size(size):
    for unit in ("B", "KB", "MB"):
        if size < 1024:
            return f"{size:.1f} {unit}"
        size /= 1024
    return f"{size:.1f} GB"


def long_words(line):
    for word in line.split():
        if len(word) > 3:
            yield word.lower(), 1


def capitalize_words(name):
    words = []
    for word in name.split(" "):
        words.append(word[0:1].upper() + word[1:])
    return " ".join(words)


def running_total(counts):
    total, totals = 0, []
    for count in counts:
        total += count
        totals.append(total)
    return totals


def collatz_steps(qty):
    steps = 0
    while qty != 1:
        qty = qty // 2 if qty % 2 == 0 else 3 * qty + 1
        steps += 1
    return steps


def status_class(status):
    match status // 100:
        case 2:
            return "ok"
        case 4 | 5:
            return "error"
        case _:
            return "other"


def years_old(day):
    today = date(2025, 6, 1)
    return today.year - day.year - ((today.month, today.day) < (day.month, day.day))


def scaled(factor, price):
    return price * factor


NUMBERS = [
    lambda price, qty: price * qty,
    lambda price, discount: price * (1 - discount),
    lambda price, discount: round(price * (1 - discount) * 1.08, 2),
    lambda qty: qty % 2 == 0,
    lambda qty: qty**2,
    lambda age: age // 10 * 10,
    lambda size: size / 1024 / 1024,
    lambda lat: (lat - 32) * 5 / 9,
    lambda lat, lon: abs(lat - lon),
    lambda lat, lon: math.sqrt(lat**2 + lon**2),
    lambda size: math.log(size + 1),
    lambda qty: math.log10(1000 / qty),
    lambda lat: 1 / (1 + math.exp(-lat)),
    lambda price: math.floor(price),
    lambda qty: math.ceil(qty / 12),
    lambda lat: max(0, min(lat, 45)),
    lambda status: status & 0xFF | 1 << 8,
    lambda qty, ok: qty / 2 if ok else 0,
    lambda price: int(price * 100),
    lambda epoch: divmod(epoch % 3600, 60),
    lambda price: not math.isnan(price),
    lambda amount, qty: amount * qty,
    lambda amount: float(amount) if amount > 0 else 0.0,
    haversine,
    collatz_steps,
]
CONDITIONS = [
    lambda status: status >= 400,
    lambda status: 200 <= status < 300,
    lambda age, country: age >= 18 and country == "US",
    lambda score: score is not None and score > 60,
    lambda score: score or 0,
    lambda nickname, name: nickname or name,
    lambda nickname: nickname.upper() if nickname else None,
    lambda ok: "yes" if ok else "no",
    lambda ok: int(not ok),
    lambda status: status in (301, 302),
    lambda score: "high" if (score or 0) > 80 else "low",
    lambda nickname: isinstance(nickname, str) and bool(nickname.strip()),
    age_group,
    grade,
    shipping,
    status_class,
    safe_int,
]
TEXT = [
    lambda line: line.lower().split(),
    lambda line: line.split(" "),
    lambda line: len(line.split()),
    lambda line: "fox" in line,
    lambda line: not line.startswith("#") and line.strip() != "",
    lambda url: url.split("/")[1],
    lambda url: url.split("?")[0].rstrip("/"),
    lambda url: url.lower().endswith((".png", ".jpg")),
    lambda url: url.rsplit(".", 1)[-1],
    lambda url: url[: url.find("?")] if "?" in url else url,
    lambda url: urlparse(url).path,
    lambda email: email.split("@")[-1].lower(),
    lambda email: email.partition("@")[0],
    lambda email: email[0] + "***" + email[email.index("@") :],
    lambda email: hashlib.md5(email.encode()).hexdigest(),
    lambda name: name.title(),
    lambda name: name[::-1],
    lambda name: "".join(part[0].upper() for part in name.split()),
    lambda name: name.replace(" ", "_").lower(),
    lambda name, age: f"{name} is {age} years old",
    lambda price: f"${price:,.2f}",
    lambda name, qty: "{}: {}".format(name, qty),  # noqa: UP032
    lambda name, price: "%s\t%.2f" % (name, price),  # noqa: UP031
    lambda name, qty, price: ",".join([name, str(qty), str(price)]),
    lambda qty: str(qty).zfill(5),
    lambda digits: int(digits) if digits.isdigit() else -1,
    lambda line: line.translate(NO_PUNCTUATION),
    lambda line: line.count("o"),
    lambda line: " ".join(line.split()),
    lambda phone: "".join(c for c in phone if c.isdigit()),
    lambda csv: float(csv.split(",")[2]),
    lambda csv: tuple(csv.split(",")),
    lambda doc: json.loads(doc)["id"],
    parse_csv,
    human_size,
    capitalize_words,
]
PATTERNS = [
    lambda line: re.findall(r"\w+", line.lower()),
    lambda line: re.findall(r"#(\w+)", line),
    lambda line: re.split(r"\W+", line),
    lambda line: re.sub(r"\s+", " ", line).strip(),
    lambda line: re.search(r"\bthe\b", line, re.IGNORECASE) is not None,
    lambda phone: re.sub(r"\D", "", phone)[-10:],
    lambda email: bool(re.fullmatch(r"[\w.+-]+@[\w-]+\.[\w.]+", email)),
    lambda log: LOG.match(log).group(1),
    lambda log: REQUEST.search(log).groupdict(),
    lambda url: m.group(1) if (m := re.search(r"id=(\d+)", url)) else None,
    lambda stamp: re.sub(r"(\d{4})-(\d\d)-(\d\d)", r"\3/\2/\1", stamp),
    lambda line: re.sub(r"(\w)\1", r"\1", line),
    parse_log,
    tokenize,
]
TIMES = [
    lambda stamp: datetime.strptime(stamp, "%Y-%m-%d %H:%M:%S"),
    lambda us_date: datetime.strptime(us_date, "%m/%d/%Y").date(),
    lambda log: datetime.strptime(log.split("[")[1][:26], "%d/%b/%Y:%H:%M:%S %z").hour,
    lambda stamp: datetime.fromisoformat(stamp).strftime("%Y-%m"),
    lambda iso: datetime.fromisoformat(iso.replace("Z", "+00:00")).timestamp(),
    lambda epoch: datetime.fromtimestamp(epoch, UTC).date().isoformat(),
    lambda when: (when.year, when.month),
    lambda when: when.replace(minute=0, second=0, microsecond=0),
    lambda when: when.weekday() >= 5,
    lambda when: WEEKDAYS[when.weekday()],
    lambda when: f"{when.year}-Q{(when.month - 1) // 3 + 1}",
    lambda when, until: (until - when).total_seconds() / 60,
    lambda when, until: until - when > timedelta(minutes=30),
    lambda day: day - timedelta(days=day.weekday()),
    lambda day: (day - CUTOFF).days,
    lambda day: day.isocalendar()[1],
    lambda day: date(day.year, day.month, 1),
    years_old,
]
LOOKUPS = [
    lambda country: COUNTRIES.get(country.upper(), "Unknown"),
    lambda country, price: price * (1 + RATES[country]),
    lambda country: country in COUNTRIES,
    lambda line: any(keyword in line for keyword in KEYWORDS),
    lambda line: sum(SENTIMENT.get(word, 0) for word in line.lower().split()),
    lambda country: {"US": 1, "DE": 2}.get(country),
]
COLLECTIONS = [
    lambda line: [(word, 1) for word in line.split()],
    lambda line: list(zip(line.split(), line.split()[1:], strict=False)),
    lambda name: [name[i : i + 3] for i in range(len(name) - 2)],
    lambda line: Counter(line.split()).most_common(1)[0][0],
    lambda line: max(line.split(), key=len),
    lambda tags: "python" in tags,
    lambda tags: sorted(set(tags)),
    lambda tags: "|".join(tag.lower() for tag in tags if tag),
    lambda tags: [(a, b) for a in tags for b in tags if a < b],
    lambda tags: list(enumerate(tags)),
    lambda counts: sum(counts) / len(counts),
    lambda counts: sorted(counts, reverse=True)[:2],
    lambda counts: all(count > 0 for count in counts),
    lambda vector: math.sqrt(sum(x * x for x in vector)),
    lambda csv: list(map(str.strip, csv.split(","))),
    long_words,
    running_total,
]
RECORDS = [
    lambda kv: (kv[1], kv[0]),
    lambda kv: kv[1] > 10,
    lambda joined: (joined[0], joined[1][0] / joined[1][1]),
    lambda address: address["city"],
    lambda address: address.get("zip") or "none",
    lambda address, country: {**address, "country": country},
    lambda rating: (rating.user, (rating.movie, rating.stars)),
    lambda rating: rating._replace(stars=rating.stars * 2),
    lambda age, name, price: Rating(age, name, price),
    lambda order: order.total,
    lambda name, price: Order(item=name, price=price, qty=1),
]
CALLABLES = [
    (str.lower, ["name"]),
    (len, ["tags"]),
    (operator.itemgetter(1), ["kv"]),
    (operator.attrgetter("price", "qty"), ["order"]),
    (operator.add, ["age", "qty"]),
    (functools.partial(scaled, 1.2), ["price"]),
]


def _fields_of(function):
    code = function.__code__
    return [name for name in code.co_varnames[: code.co_argcount] if name in FIELDS]


EVERYDAY = [
    (function, _fields_of(function))
    for function in NUMBERS + CONDITIONS + TEXT + PATTERNS + TIMES + LOOKUPS + COLLECTIONS + RECORDS
] + CALLABLES
