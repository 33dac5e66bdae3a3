"""Tab, through IPython's own completer. `|` marks the cursor."""

import pytest
from IPython.core.completer import provisionalcompleter

from scaldbook.notebook.editing.completion import offer

LOGS = 'Csv("sample_data/logs.csv")'
USERS = 'Csv("sample_data/users.csv")'
STARS = f"a = {USERS}.to_matrix('user', 'plan')\n"
USER_FIELDS = ["user", "country", "plan", "signup"]


@pytest.fixture
def tab(shell, capsys):
    others = [getattr(each, "matcher_identifier", "") for each in shell.Completer.matchers]
    shell.Completer.disable_matchers = [name for name in others if name != "scaldbook"]

    def complete(text, magic="%%scald\n"):
        before, _, after = (magic + text).partition("|")
        with provisionalcompleter():
            found = list(shell.Completer.completions(before + after, len(before)))
        assert capsys.readouterr() == ("", "")  # IPython prints a matcher's error.
        assert all(each.text.startswith(before[each.start :]) for each in found)
        return [each.text for each in found]

    return complete


@pytest.mark.parametrize(
    ("text", "offered"),
    [
        ("Text|", ["TextLine"]),
        (f"{USERS}.group_all().aggregate(n=CountD|)", ["CountDistinct"]),
        (f"{USERS}.group_all().annotate(n=Moving(Count(), b|", ["before=", "by_value="]),
        (f"{USERS}.flat_|", ["flat_map", "flat_map_to"]),
        (f"{USERS}.group_by('plan').take|", ["take", "take_while"]),
        (f"{USERS}.group_by('plan').size().take|", []),
        (f"{USERS}.typed('user').group_by(len).fold|", ["fold_left"]),
        ("TypedPipe.of(range(9)).map(str).sw|", ["swap"]),
        ("sb.Csv(unknown()).filter(anything).uniq|", ["unique", "unique_by"]),
        (f"x = ({USERS}  # it's (open\n    .debug()\n    .disc|\n    .limit(1))", ["discard"]),
        (f"x = {USERS} \\\n    .disc|", ["discard"]),
        (f"{USERS}.join({LOGS}, 'user', suf|", ["suffix="]),
        (f"{USERS}.sort_by('user', rev|)", ["reverse="]),
        ("Csv('a.csv', header=True, he|", []),
        (f"{USERS}.join({LOGS}, how='|", ["inner", "left", "right", "outer", "semi", "anti"]),
        ("Tsv('out.tsv', mode='a|')", ["append"]),
        (f"{STARS}a.T.row_|", ["row_sums"]),
        (f"{STARS}(a @ a.T).binarize().top|", ["top_per_row"]),
        (f"{STARS}(2 * -a - a / n()).T.top|", ["top_per_row"]),
        (f"{STARS}v = a.T @ a.row_sums()\n(v @ a).top|", ["top"]),
        (f"{STARS}(a.row(1) @ a.row(2)).sw|", ["swap"]),
        (f"{STARS}(a @ unknown).top|", []),
        (f"{STARS}(a.T @ a).to_pipe().project('|", ["row", "col", "value"]),
        ("Vector.from_scipy(x).to_pipe().project('|", ["index", "value"]),
        ("# Text|", []),
        ("'Text|", []),
        ("unknown.Text|", []),
    ],
)
def test_names_and_verbs(tab, text, offered):
    assert tab(text) == offered


@pytest.mark.parametrize(
    ("text", "offered"),
    [
        (f"{USERS}.project('|", USER_FIELDS),
        (f'{USERS}.project("user", "c|")', ["country"]),
        (f"{USERS}.map(['user', 'p|", ["plan"]),
        (f"{USERS}.rename(who='u|", ["user"]),
        (f"{USERS}.filter(lambda |", USER_FIELDS),
        (f"{USERS}.map(x=lambda user, plan, |: 1)", ["country", "signup"]),
        (f"{USERS}.group_by('plan').aggregate(n=Count(), first=Min('s|", ["signup"]),
        (f"{USERS}.group_by('plan').aggregate(n=Count(where=lambda c|", ["country"]),
        (f"{USERS}.group_by('plan').aggregate(n=Sum(f(x)), m=mine).sort_by('|", ["plan", "n", "m"]),
        (f"{USERS}.group_all().annotate(n=Running(Min('s|", ["signup"]),
        (f"{USERS}.group_all().annotate(n=Rank(), before=Lag('c|", ["country"]),
        (f"{USERS}.group_all().annotate(place=Rank()).project('p|", ["plan", "place"]),
        (f"{USERS}.group_by('plan').sort_by('user').size('n').project('|", ["plan", "n"]),
        (f"{USERS}.map('user', ['a', 'b'], split()).discard('user', 'plan').unique('|",
         ["country", "signup", "a", "b"]),
        (f"{USERS}.project('user').insert(day=today()).rename(who='user').unique('|",
         ["who", "day"]),
        (f"{USERS}.project('nmae').write(Tsv('o.tsv')).filter(f).limit(n()).unique('c|",
         ["country"]),
        (f"{LOGS}.join({USERS}, on='|", ["user"]),
        (f"{LOGS}.join_with_tiny({USERS}, left_on='user', right_on='|", USER_FIELDS),
        (f"{LOGS}.join({USERS}, 'user').group_by('c|", ["country"]),
        (f"{LOGS}.join({USERS}.project('|", USER_FIELDS),
        (f"({USERS} + {USERS}).project('c|", ["country"]),
        (f"{USERS}.typed('user').map(f).to_pipe('a', 'b').project('|", ["a", "b"]),
        ("Csv('missing.csv').map(made=lambda a: a).project('|", ["made"]),
        ("Csv('sample_data/users.csv', ['a', 'b', 'c', 'd'], types={'a': str}).unique('a|", ["a"]),
        ("Rows([{'a': 1}, {'b': 2}]).project('|", ["a", "b"]),
        ("Rows(f(), ['first name', 'if', 'ok']).map(x=lambda |", ["ok"]),
        ("Rows([], ['first name', 'last']).project('first n|", ["first name"]),
        (r"""Rows([], ["it's", "a\\b\n"]).project('|""", [r"it\'s", r"a\\b\n"]),
        (f"%pwd\nbroken = = 1\ntry:\n    u = {USERS}\n    for _ in u.project('c|", ["country"]),
        ("folder = 'sample_data'\nkept = ['plan']\n"
         "Csv(f'{folder}/users' + '.csv').project(*kept).unique('|", ["plan"]),
        (f"a = {USERS}\nb: Pipe = a.project('plan')\na = b.insert(n=1)\na.unique('|",
         ["plan", "n"]),
        (f"{USERS}.debug('|", []),
        (f"{USERS}.insert(source='|", []),
        (f"{USERS}.filter(lambda plan: plan == '|", []),
        (f"{USERS}.map(x=lambda user: sorted(user, key=lambda |", []),
        (f"{USERS}.write(Tsv('|", []),
        (f"{USERS}.typed('user').map(lambda |", []),
    ],
)  # fmt: skip
def test_fields(tab, text, offered):
    assert tab(text) == offered


def test_the_middle_of_an_unfinished_chain(tab):
    text = f"""errors = ({LOGS}
        .filter(lambda status: status >= 400)
        .map(section=lambda url: url.split("/")[1], kb=lambda bytes: bytes / 1000)
        .map(x=lambda kb, s|
        .group_by("section")"""
    assert tab(text) == ["status", "section"]


def test_a_long_chain(tab):
    steps = "".join(f"\n.map_to(f{n}=lambda a: a)" for n in range(300))
    assert tab(f"({USERS}{steps}.project('|") == ["f299"]


def test_an_ordinary_cell_completes_fields_but_lends_no_name(tab, cell):
    cell(f"import scaldbook as sb\nplans = sb.{USERS}.group_by('plan')")
    assert tab("plans.size().project('|", magic="") == ["plan", "size"]
    assert tab("Text|", magic="") == []


@pytest.mark.parametrize("table", ["pandas.DataFrame", "polars.DataFrame", "pyarrow.table"])
def test_a_tables_columns(tab, cell, table):
    cell(f"import pandas, polars, pyarrow\ntable = {table}({{'a': [1], 'b': [2]}})")
    assert tab("Rows(table).project('|") == ["a", "b"]


def test_options(tab):
    assert tab(" --s|\nx = 1", magic="%%scald") == ["--submit", "--seconds", "--sql"]


def test_none_of_the_users_code_runs(tab, cell, shell, folder):
    cell(f"""%%scald
calls = []
def note(*_): calls.append(1)
class Spy:
    __call__ = __reduce__ = __iter__ = __fspath__ = __str__ = __add__ = __eq__ = note
    path = __signature__ = property(note)
class Mine(Tap):
    _source = note
def load() -> Pipe: note()
spy, mine, once = Spy(), Mine(), iter([{{"a": 1}}])
users = {USERS}
done = True""")
    for source, offered in [
        ("Csv(spy)", []),
        ("Csv(spy.path)", []),
        ("Csv(f'{spy}')", []),
        ("Csv(spy + 'x')", []),
        ("Csv([spy])", []),
        ("Rows(once)", []),
        ("Rows([spy], 'a')", ["a"]),
        ("Mine()", []),
        ("mine", []),
        ("load().insert(a=spy)", ["a"]),
        ("users.map_to(a=spy, b=lambda user: spy, c=note(), d=lambda x=note(): x)", [*"abcd"]),
        ("users.project(*spy).join(mine, spy).project('user')", ["user"]),
        ("users.write(Tsv('out.tsv')).run()", []),
        ("spy", []),
    ]:
        assert tab(f"x = {source}\nx.project('|") == offered, source
        assert tab(f"{source}.project('|") == offered, source
    assert tab("spy(pa|") == []
    assert shell.user_ns["calls"] == []
    assert next(shell.user_ns["once"]) == {"a": 1}
    assert not (folder / "out.tsv").exists()


def test_any_cursor_in_a_cell_is_safe(tab):
    text = f"""n = 5 / 0
x: int = 1e3
def f(a, *b): return {{**a, 1: [b, *n], [1]: 2}}
pipe = ({USERS}.map(x=lambda user, *r: f"{{user!r:>{{n}}}}" '''a\nb''')  # "
    .join(other=pipe, on=("user",), **more).project(*n).limit(-1)[0]().group_by().sum(1))"""
    assert sum(bool(tab(f"{text[:at]}|{text[at:]}")) for at in range(len(text) + 1)) > 20


@pytest.mark.parametrize("code", ["lazy(", "lazy('", "lazy(lambda ", "lazy.x("])
def test_a_lazy_proxy_stays_asleep(code):
    woken = []

    class Lazy:
        def __getattribute__(self, name):
            woken.append(name)
            return object.__getattribute__(self, name)

    offer(code, {"lazy": Lazy()})
    assert woken == []
