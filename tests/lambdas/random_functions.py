"""Random functions over awkward values. For a long search, run
`python -m tests.lambdas.random_functions FIRST_SEED COUNT`.
"""

import ast
import itertools
import linecache
import math
import random
import re
import struct
import sys
import warnings
from collections import Counter
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from typing import NamedTuple

import polars as pl

from scaldbook.lambdas.compiler import Goal, NotCompilable
from scaldbook.lambdas.function import capture
from scaldbook.values.codec import to_column
from tests.lambdas.checks import check


class Pair(NamedTuple):
    key: str
    n: int = 7


@dataclass
class Box:
    label: str
    weight: float

    def heavier(self, by):
        return self.weight + by


NAMES = {
    **{each.__name__: each for each in (math, re, itertools, Decimal, Pair, Box)},
    **{each.__name__: each for each in (date, datetime, time, timedelta, timezone)},
    "UTC": UTC,
    "WORDS": {"a", "b", "é", ""},
    "CODES": {"a": 1, "b": -2, "é": 2**62, "": 0},
    "ODD": {1: "one", 2.5: "x", None: "none", "a": "A", (1, "a"): "pair"},
    "TALLY": Counter("aab"),
    "RATES": [0.5, 2, -0.0, None],
    "MANY": list(range(-3, 70)),
}

_INTS = [0, 1, -1, 2, 3, -7, 10, 64, 2**31, 2**53, 2**53 + 1, -(2**53) - 1, 2**63 - 1, -(2**63)]
_FLOATS = [0.0, -0.0, 0.5, 1.5, 2.5, -2.5, 2.675, 0.125, 1.005, 0.1, 1e-5, 1e15, 1e16, 2.0**53]
_FLOATS += [2.0**63, -(2.0**63), 1e308, 5e-324, math.inf, -math.inf, math.nan, 1.0, -1.0, -0.004]
_LETTERS = (
    "aab  ,,AB1_-.$\\\t\n\r\x00\x1c\x85\xa0\u2003éÉßİıſKΣσǅʰ٣²一😀\u0301\u019b\ua7cb\U0001fae9"
)
_NUMERALS = ["1", "-12", "+3", " 4 ", "1_0", "٣", "1.5", "1e3", ".5", "5.", "inf", "-nan", "nan(1)"]
_NUMERALS += [
    "",
    "-",
    "0x1",
    "007",
    "9" * 19,
    "1e400",
    "Infinity",
    "+-1",
    "1e",
    "1 2",
    "-0",
    "1\x00",
]
_STAMPS = ["2020-02-29", "2021-02-29", "0000-01-01", "2020-1-5", "2020-01-05 09:30:00", "20200105"]
_STAMPS += ["2020-01-05T09:30", "2020-01-05T23:59:60", "2020-01-05T24:00:00", "2020-01-05T09"]
_STAMPS += ["2020-01-05 09:30:00.5", "2020-01-05T09:30:00.1234567Z", "2020-01-05T09:30:00-00:00"]
_STAMPS += [
    "0001-01-01T00:00:00+05:30",
    "9999-12-31 23:59:59-0100",
    "05/Oct/68 12:05 AM",
    "5/Mar/69 1:5 PM",
]


def _int(rng):
    return rng.choice(
        [rng.choice(_INTS), rng.randint(-5, 12), rng.randint(-5, 12), rng.getrandbits(40)]
    )


def _float(rng):
    any_bits = struct.unpack("d", rng.randbytes(8))[0]
    return rng.choice([rng.choice(_FLOATS), any_bits, round(rng.uniform(-99, 99), 3), rng.random()])


def _str(rng):
    letters = rng.choice([_LETTERS, _LETTERS, "ab ,A1"])
    return "".join(rng.choices(letters, k=rng.choice([0, 1, 1, 2, 3, 5, 9, 20])))


def _mutated(options):
    def draw(rng):
        text = rng.choice(options)
        place = rng.randrange(len(text) + 1)
        edit = text[:place] + rng.choice(["", *"0139:-. Z+T"]) + text[place + rng.randrange(2) :]
        return rng.choice([text, edit])

    return draw


def _datetime(rng):
    edges = [
        datetime.min,
        datetime.max,
        datetime(1969, 12, 31, 23, 59, 59, 999999),
        datetime(999, 1, 1),
    ]
    usual = datetime(2020, 1, 1) + timedelta(
        seconds=rng.randint(-(10**9), 10**9) / rng.choice([1, 8])
    )
    return rng.choice(edges) if rng.random() < 0.2 else usual


def _list_of(draw):
    return lambda rng: [_maybe(draw, rng, 0.03) for _ in range(rng.choice([0, 1, 2, 2, 3, 6]))]


def _maybe(draw, rng, chance):
    return None if rng.random() < chance else draw(rng)


DRAWS = {
    "i": _int,
    "j": lambda rng: rng.randint(-4, 6),
    "x": _float,
    "y": _float,
    "n": lambda rng: rng.choice([_int, _float])(rng),
    "b": lambda rng: rng.random() < 0.5,
    "s": _str,
    "t": _str,
    "numeral": _mutated(_NUMERALS),
    "stamp": _mutated(_STAMPS),
    "d": lambda rng: _datetime(rng).date(),
    "m": _datetime,
    "u": lambda rng: _datetime(rng).replace(tzinfo=UTC),
    "span": lambda rng: timedelta(microseconds=max(_int(rng), 1 - 2**63) // rng.choice([1, 3])),
    "cash": lambda rng: Decimal(_int(rng) * rng.choice([1, 1, 100])).scaleb(-2),
    "ns": _list_of(_int),
    "xs": _list_of(_float),
    "ss": _list_of(_str),
    "kv": lambda rng: (_maybe(_str, rng, 0.1), _int(rng)),
    "row": lambda rng: {"*": _int(rng), "^s$": _maybe(_str, rng, 0.1)},
    "pair": lambda rng: Pair(_str(rng), _int(rng)),
    "box": lambda rng: Box(_str(rng), _float(rng)),
    "doc": lambda rng: (_str(rng), _maybe(_list_of(_int), rng, 0.1)),
    "gone": lambda rng: None,
}

# A word in angle brackets is a hole for an expression of that sort. Forms without holes end the
# descent. `K` stays small, so that no draw makes Python itself run out of time or memory.
_FORMS = {
    "K": "j ; j ; 0 ; 1 ; 2 ; -1 ; 3 ; -2",
    "I": """i ; j ; i ; 0 ; 1 ; -1 ; 7 ; 2**53 + 1 ; kv[1] ; row['*'] ; pair.n ; pair[-1] ; b
        (<I> + <I>) ; (<I> - <I>) ; (<I> * <I>) ; (<I> // <I>) ; (<I> % <I>) ; (<I> & <I>)
        (<I> | <I>) ; (<I> ^ <I>) ; (<I> << <K>) ; (<I> >> <I>) ; (-<I>) ; (~j) ; abs(<I>)
        (<I>) ** <K> ; int(<N>) ; int(numeral) ; int(<S>) ; round(<N>) ; math.floor(<N>)
        math.ceil(<N>) ; len(<S>) ; len(<L>) ; <S>.find(<P>) ; <S>.rfind(<P>) ; <S>.index(<P>)
        <S>.count(<P>) ; sum(<LI>) ; max(<LI>) ; min(<LI>, default=<I>) ; <LI>[<K>] ; CODES[<S>]
        CODES.get(<S>, <I>) ; TALLY[<S>] ; MANY[<I>] ; <LI>.count(<N>) ; <LS>.index(<S>) ; int(<C>)
        <M>.year ; <D>.month ; <D>.day ; <M>.hour ; <M>.second ; <M>.microsecond ; <D>.weekday()
        <W>.days ; <W>.seconds ; (<W> // <W>) ; <D>.isocalendar().week ; <D>.toordinal()
        len(set(<L>)) ; len(set(<LS>) & WORDS) ; len(set(<LI>) - set(<LI>)) ; round(<I>, <K>)
        (<I> if <B> else <I>) ; (<I> or <I>) ; next((v for v in <LI> if v > <I>), <I>)
        ord(<S>)""",
    "F": """x ; y ; x ; 0.5 ; -0.0 ; 3.0 ; 1e308 ; box.weight ; math.nan ; math.inf
        (<F> + <N>) ; (<N> - <F>) ; (<F> * <N>) ; (<N> / <N>) ; (<F> // <N>) ; (<N> % <F>) ; (-<F>)
        (<F>) ** <N> ; (<F>) ** 2 ; abs(<F>) ; float(<N>) ; float(numeral) ; round(<F>, <K>)
        round(<F>, 2) ; math.sqrt(<N>) ; math.log(<N>) ; math.log(<N>, <N>) ; math.exp(<N>)
        math.sin(<N>) ; math.atan2(<N>, <N>) ; math.log10(<N>) ; math.radians(<N>) ; math.acos(<N>)
        math.degrees(<N>) ; math.pow(<N>, <N>) ; math.tanh(<N>) ; math.log1p(<N>) ; float(<C>)
        box.heavier(<N>) ; <W>.total_seconds() ; (<W> / <W>) ; <U>.timestamp() ; max(<LF>)
        <LF>[<K>] ; math.fsum(<LF>) ; (<F> if <B> else <F>)""",
    "N": """n ; n ; i ; x ; <I> ; <I> ; <F> ; <F> ; (<N> + <N>) ; (<N> * <N>) ; (<N> // <N>)
        (<N> % <N>) ; max(<N>, <N>) ; min(<N>, <N>, <N>) ; (<N> if <B> else <N>) ; (<N> and <N>)
        sum(<LF>) ; sum(<LN>, <N>) ; min(<LN>) ; RATES[<K>] ; divmod(<N>, <N>)[<K>] ; gone""",
    "C": """cash ; cash ; Decimal('1.5') ; Decimal('0.001') ; (<C> + <C>) ; (<I> - <C>) ; (-<C>)
        (<C> * <C>) ; (<C> * <I>) ; abs(<C>) ; (<C> if <B> else <C>)""",
    "B": """b ; b ; (gone is None) ; (<N> <O> <N>) ; (<I> <O> <I>) ; (<N> <O> <N> <O> <N>)
        (<S> <O> <S>) ; (<A> == <A>) ; (<A> != <A>) ; (<A> is None) ; (<A> is not None) ; (not <A>)
        bool(<A>) ; (<B> and <B>) ; (<B> or <B>) ; (<B> is True) ; (<B> & <B>) ; (<S> in <S>)
        (<S> in WORDS) ; (<A> in ODD) ; (<S> not in <LS>) ; (<N> in <LN>) ; (<N> in (1, 2.5, None))
        (<N> in [<N>, <N>]) ; (<I> in range(-3, 9, 2)) ; (<I> in {1, 2}) ; (<I> in MANY)
        <S>.startswith(<S>) ; <S>.endswith((<S>, 'a')) ; <S>.isdigit() ; <S>.isalpha()
        <S>.isalnum() ; <S>.isspace() ; <S>.isupper() ; <S>.isascii() ; math.isnan(<N>)
        isinstance(<A>, str) ; isinstance(<A>, (int, tuple)) ; isinstance(<A>, date | None)
        (type(<A>) is float) ; any(<L>) ; all(v <O> <N> for v in <LN>) ; (<T> <O> <T>)
        any(w in <S> for w in ('a', 'é')) ; (<M> <O> <M>) ; (<U> <O> <U>) ; (<D> <O> <D>)
        (<W> <O> <W>) ; (<C> <O> <C>) ; (<C> <O> 0.1) ; (<C> <O> <I>) ; (<L> == <L>)
        bool(re.search(<R>, <S>)) ; (re.fullmatch(<R>, <S>) is None) ; (<S> in row)""",
    "O": "< ; <= ; == ; != ; >= ; >",
    "P": "'a' ; ' ' ; ',' ; 'aa' ; 'é' ; '' ; '$' ; '.' ; t",
    "S": """s ; t ; s ; 'a' ; '' ; 'É ß' ; kv[0] ; row['^s$'] ; pair.key ; box.label
        <S>.lower() ; <S>.upper() ; <S>.strip() ; <S>.lstrip(<P>) ; <S>.rstrip() ; <S>.title()
        (<S> + <S>) ; (<S> * <K>) ; <S>[<I>] ; <S>[<K>] ; <S>[<K>:<K>] ; <S>[<I>:] ; <S>[:<K>]
        <S>[::-1] ; <S>.replace(<P>, <P>) ; <S>.replace('a', '$0') ; <S>.zfill(4) ; numeral.zfill(5)
        <S>.ljust(3, 'é') ; <S>.rjust(<K>) ; <S>.removeprefix(<P>) ; <S>.removesuffix(<P>)
        <S>.partition(',')[<K>] ; <S>.rpartition('aa')[<K>] ; <S>.join(<LS>) ; ','.join([<S>, <S>])
        <S>.translate({97: 'xy', 44: None, 233: 97}) ; <LS>[<K>] ; str(<A>) ; str(<F>) ; repr(<S>)
        format(<F>, '.2f') ; format(<N>, '.0%') ; format(<I>, '04d') ; format(<N>, '>8,')
        '{} and {!r:>5}'.format(<A>, <N>) ; ('%s|%d|%.1f' % (<A>, <N>, <N>)) ; ('%s' % <A>)
        f'{s}:{n}{x:.1f}{i:03}{gone}{b}' ; max(<LS>) ; min(<LS>, key=len) ; max(<S>, <S>)
        ODD.get(<A>, <S>) ; row.get(<S>, <S>) ; (<S> or <S>) ; (<S> if <B> else None)
        re.sub(<R>, '[\\\\g<0>$1]', <S>) ; re.sub(<R>, '', <S>, count=1)
        re.match(<R>, <S>).group()
        (g[0] if (g := re.search(<R>, <S>)) else <S>) ; <M>.isoformat() ; <D>.isoformat()
        <M>.strftime('%Y-%m-%d %H:%M:%S.%f %j %a %B %I%p %y %U %W %V %u %w %%')
        <D>.strftime('%F %T')
        <U>.strftime('%d %b %z') ; <U>.isoformat()""",
    "D": """d ; d ; date(2020, 2, 29) ; <M>.date() ; <U>.date() ; (<D> + <W>) ; (<D> - <W>)
        date(<I>, <K>, <I>) ; <D>.replace(day=<I>) ; <D>.replace(year=2021)
        date.fromisoformat(stamp)
        (<W> + <D>) ; date.fromordinal(<I>) ; max(<D>, <D>)""",
    "M": """m ; m ; datetime(2020, 1, 1) ; datetime.fromisoformat(stamp) ; (<M> + <W>) ; (<M> - <W>)
        datetime.strptime(stamp, '%Y-%m-%d') ; datetime.strptime(stamp, '%Y-%m-%d %H:%M:%S.%f')
        datetime.strptime(stamp, '%d/%b/%y %I:%M %p') ; datetime.strptime(stamp, '%Y%m%d')
        <M>.replace(minute=<I>, microsecond=0) ; <U>.replace(tzinfo=None)
        datetime(<I>, 1, <K>, <I>)
        datetime.combine(<D>, <M>.time()) ; datetime.fromtimestamp(<N>)""",
    "U": """u ; u ; datetime(2020, 1, 1, tzinfo=UTC) ; <M>.replace(tzinfo=UTC) ; (<U> + <W>)
        datetime.strptime(stamp, '%Y-%m-%dT%H:%M:%S%z') ; datetime.fromtimestamp(<N>, UTC)
        <U>.astimezone(timezone(timedelta(hours=-7))) ; <U>.replace(hour=<K>)
        <U>.astimezone(UTC)""",
    "W": """span ; span ; timedelta(days=1) ; timedelta(hours=-5) ; (<M> - <M>) ; (<D> - <D>)
        (<U> - <U>) ; timedelta(days=<I>) ; timedelta(<K>, minutes=<N>) ; (<W> + <W>) ; (<W> * <N>)
        (<W> // <I>) ; (<W> % <W>) ; abs(<W>) ; (-<W>) ; (<K> * <W>)""",
    "LI": """ns ; ns ; doc[1] ; [ns[k - 1] + doc[1][0] for k in range(len(<LI>))]
        [sum(ns[k : k + 2]) for k in <LI> if ns is not None] ; [] ; [1, 2] ; [<I>, <I>]
        list(range(<K>, <K>)) ; list(range(<K>, 9, <K>))
        [v * <I> for v in <LI>] ; [v for v in <LI> if v <O> <I>] ; [len(w) for w in <LS>]
        [v + w for v in <LI> for w in <LI> if v] ; sorted(<LI>, reverse=True) ; (<LI> + <LI>)
        <LI>[<K>:<K>] ; <LI>[<K>::-2] ; sorted(set(<LI>)) ; list(map(abs, <LI>)) ; (<LI> * <K>)
        list(filter(None, <LI>)) ; [k * v for k, v in enumerate(<LI>, 1)] ; (<LI> if <B> else <LI>)
        [v - w for v, w in zip(<LI>, <LI>)] ; [w - v for v, w in itertools.pairwise(<LI>)]
        sorted(<LI>, key=lambda v: (v % 2, -v * <I>)) ; list(reversed(<LI>)) ; [*<LI>, <I>]""",
    "LF": "xs ; xs ; [<F>, <F>] ; [v / <N> for v in <LN>] ; sorted(<LF>) ; <LF>[1:]",
    "LN": """ns ; xs ; <LI> ; <LF> ; [<N>, <N>] ; (<LN> + <LN>) ; sorted(<LN>, reverse=True)
        [v if <B> else <N> for v in <LN>] ; list(dict.fromkeys(<LN>))""",
    "LS": """ss ; ss ; ['a', 'b'] ; <S>.split() ; <S>.split(<P>) ; <S>.split(',', <K>) ; list(<S>)
        <S>.rsplit('a', 1) ; <S>.split(None, 1) ; <S>.splitlines() ; re.findall(<R>, <S>)
        re.split(<R>, <S>) ; [w.lower() for w in <LS> if w not in WORDS] ; sorted(<LS>, key=len)
        sorted(<LS>) ; [w + <S> for w in <LS>] ; [c for w in <LS> for c in w] ; <LS>[:<K>]
        list(map(str.strip, <LS>)) ; (<LS> or <LS>) ; sorted(set(<LS>) | set(<LS>))""",
    "L": """ns ; ss ; <LI> ; <LN> ; <LS> ; [(w, <A>) for w in <LS>] ; [<LI> for v in <LS>]
        list(itertools.combinations(<LS>, 2)) ; [<A>, <A>]""",
    "T": """kv ; pair ; ('a', 1) ; (<S>, <N>) ; (<S>, <I>, <A>) ; Pair(<S>, n=<I>) ; Pair(<S>)
        pair._replace(n=<I>) ; (<T> + (<I>,)) ; <T>[:2] ; (<T> if <B> else <T>)""",
    "A": """i ; x ; s ; None ; gone ; row ; box ; kv ; <I> ; <N> ; <F> ; <S> ; <B> ; <L> ; <T> ; <D>
        <M> ; <U> ; <W> ; <C> ; Box(<S>, <F>) ; {'k': <A>, **row} ; (<A> if <B> else <A>)
        (<A> or <A>) ; (<A> and <A>) ; tuple(<LI>) ; re.search(<R>, <S>).groups()""",
}
FORMS = {sort: [f.strip() for f in re.split("[;\n]", forms)] for sort, forms in _FORMS.items()}
_HOLE = re.compile("<([A-Z]+)>")

_STATEMENTS = [
    "v0 = <N>",
    "v0 += <N>",
    "v1 = <S>",
    "v1, v0 = <T>",
    "v1, *v2 = <LS>",
    "*v2, v1, _ = <LS>",
    "return <A>",
    "return v0, v1, v2",
    "assert <B>",
    "raise ValueError",
    "out.append(<N>)",
    "out.extend(<LI>)",
    "if <A>:\n<BLOCK>",
    "if <B>:\n<BLOCK>\nelif v0:\n<BLOCK>\nelse:\n<BLOCK>",
    "for k in (1, <I>, 3):\n    if <B>:\n        continue\n<BLOCK>\n    if k > v0:\n        break",
    "for k in (<N>, 2):\n    if k < <N>:\n        break\nelse:\n<BLOCK>",
    "for e in <LI>:\n    if e > <I>:\n        continue\n    out.append(e)\n    out.append(v0)",
    "for e in <LN>:\n    z = e * 2\n    if <B>:\n        out.append(z)",
    "for w in <LS>:\n    for c in w:\n        out.append(c + v1)\n    out.append(w)",
    "try:\n<BLOCK>\nexcept (TypeError, ZeroDivisionError):\n    return 'caught'",
    "match <A>:\n    case 1 | 'a':\n        v0 = 5\n    case None if <B>:\n        return",
]


def pattern(rng, depth=3):
    atoms = [
        *"aab ,é.ßkiσ",
        r"\d",
        r"\w",
        r"\W",
        r"\s",
        r"\S",
        "[a-c]",
        "[^a,]",
        r"[\w-]",
        r"[^\W\d]",
    ]
    if depth == 0 or rng.random() < 0.2:
        return rng.choice(atoms * 2 + [r"\b", "^", "$", r"\Z"])
    form = rng.choice(
        ["{}{}"] * 5
        + ["(?:{}|{})", "({})", "({})", "({}|)", "(?i:{})", "(?s:{})"]
        + ["(?:{})" + times for times in ("+", "+", "*", "?", "+?", "*?", "??", "{{2}}", "{{1,2}}")]
    )
    return form.format(pattern(rng, depth - 1), pattern(rng, depth - 1))


def expression(rng, sort, depth):
    if sort == "R":
        return repr(rng.choice(["", "", "", "(?i)", "(?m)", "(?a)", "(?ai)"]) + pattern(rng))
    leaves = [form for form in FORMS[sort] if not _HOLE.search(form)]
    form = rng.choice(leaves if depth <= 0 else FORMS[sort])
    return _HOLE.sub(lambda hole: expression(rng, hole[1], depth - rng.choice([1, 1, 2])), form)


def _block(rng, depth):
    def fill(hole):
        return _block(rng, depth - 1) if hole[1] == "BLOCK" else expression(rng, hole[1], 1)

    options = [form for form in _STATEMENTS if depth or "<BLOCK>" not in form]
    lines = "\n".join(_HOLE.sub(fill, form) for form in rng.choices(options, k=rng.randint(1, 3)))
    return "\n".join("    " + line for line in lines.split("\n"))


def function_of(text):
    """Define `f` as a cell would. Its parameters are the columns that the text mentions."""
    tree = ast.parse(text.replace("<PARAMETERS>", ""))
    used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    names = [name for name in DRAWS if name in used] or ["i"]
    source = text.replace("<PARAMETERS>", ", ".join(names)) + "\n"
    filename, namespace = f"<random {hash(source)}>", dict(NAMES)
    linecache.cache[filename] = (0, None, source.splitlines(keepends=True), filename)
    try:
        exec(compile(source, filename, "exec"), namespace)
        return capture(namespace["f"]), names
    finally:
        del linecache.cache[filename]


def _as_read(rng, values):
    """A column of all values but the first. It is a slice, and may be in two chunks."""
    column = to_column(values)[1:]
    return rng.choice([column, pl.concat([column[:5], column[5:]], rechunk=False)])


def try_seed(seed, rows=24):
    """Check one random function. Returns the share of rows that stayed compiled, or the refusal."""
    rng = random.Random(seed)
    goal = rng.choice([Goal.VALUE] * 6 + [Goal.TRUTH, Goal.ITEMS])
    if goal is Goal.VALUE and rng.random() < 0.2:
        start = "    v0 = n\n    v1 = s\n    v2 = ss\n    out = []\n"
        text = f"def f(<PARAMETERS>):\n{start}{_block(rng, 2)}\n    return v0, v1, out"
    else:
        sorts = ["L", "T"] if goal is Goal.ITEMS else [*"IIFFNBBSSSDMUWCLLTAA"]
        text = f"f = lambda <PARAMETERS>: {expression(rng, rng.choice(sorts), rng.randint(1, 4))}"
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", SyntaxWarning)  # Such as for `1 is None`.
        warnings.simplefilter("ignore", DeprecationWarning)
        try:
            function, names = function_of(text)
        except SyntaxError as error:  # `:=` is not allowed everywhere.
            return NotCompilable(str(error), text)
        chance = rng.choice([0, 0.05, 0.2])
        columns = [
            _as_read(rng, [_maybe(DRAWS[name], rng, chance) for _ in range(rows + 1)])
            for name in names
        ]
        outcomes = []
        for length in (rows, rng.choice([0, 1, 2])):
            try:
                outcomes.append(
                    1 - len(check(function, *(c.head(length) for c in columns), goal=goal)) / rows
                )
            except NotCompilable as error:
                outcomes.append(error)
            except Exception as error:
                error.add_note(f"seed {seed}, {goal}, {length} rows: {function.text}")
                raise
    assert type(outcomes[0]) is type(outcomes[1]), f"seed {seed}: the rows decided {outcomes}"
    return outcomes[0]


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:])
    for seed in range(first, first + count):
        try_seed(seed)
