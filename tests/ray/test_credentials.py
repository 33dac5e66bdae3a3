import pickle

import pytest

import scaldbook as sb
from scaldbook import credentials
from scaldbook.credentials import Secret, redacted
from scaldbook.runners.ray.record import Record
from tests.ray.support import holders_of, output_of, start_script


@pytest.fixture(autouse=True)
def no_known_secrets(monkeypatch):
    for name in ("_values", "_ids", "_spellings"):
        monkeypatch.setattr(credentials, name, {})


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("postgresql://ada:s3c@r/et@db/sales", "postgresql://ada:***@db/sales"),
        ('Mongo("mongodb://u:p@a:1,b:2/x", "a@b")', 'Mongo("mongodb://u:***@a:1,b:2/x", "a@b")'),
        ("redis://:only@host", "redis://:***@host"),
        ("host=db password='two words' user=ada", "host=db password=*** user=ada"),
        ("Server=db;PWD={a;b};UID=ada", "Server=db;PWD=***;UID=ada"),
        (
            "https://h/k?X-Amz-Signature=abc&token=d&n=1",
            "https://h/k?X-Amz-Signature=***&token=***&n=1",
        ),
        (f"AccountName=a;AccountKey={'Ab+/' * 21}==;x=1", "AccountName=a;AccountKey=***;x=1"),
        ("password=Pass(word)1 user=ada", "password=*** user=ada"),
        ("aws_secret_access_key=abc", "aws_secret_access_key=***"),
        ("{'Authorization': 'Bearer abc.def'}", "{'Authorization': 'Bearer ***'}"),
    ],
)
def test_what_looks_like_a_password_is_masked(text, expected):
    assert redacted(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "flat_map(token=lambda line: line.split())",
        "map(password=lambda password: len(password))",
        "row   token='the', n=3",
        "filter(lambda password: password==1)",
        "http://head:8265/users/ada@example.org",
        "http://[::1]:80/a@b",
        'rename(account_key="k")',
        "row   account_key=1041, n=3",
        'aggregate(last_pwd=sb.Max("k"), api_key=Count(), has_password=...)',
        'connect(password=os.environ["PASSWORD"])',
    ],
)
def test_innocent_text_is_left_alone(text):
    assert redacted(text) == text


def test_a_known_secret_is_masked_however_a_driver_quotes_it():
    Secret("postgresql://ada:pa%20ss@db/sales")
    Secret("sql")
    said = "pa ss or pa%20ss refused for postgresql://ada:pa%20ss@db/sales by sql"
    assert redacted(said) == "*** or *** refused for postgresql://ada:***@db/sales by ***"


def test_a_pickle_names_a_secret_that_only_this_process_can_reveal():
    secret, other = Secret("correct-horse"), Secret("battery-staple")
    pickled = pickle.dumps([secret])
    assert "correct-horse" not in f"{pickled} {secret} {secret!r} {secret.token}"
    assert pickle.loads(pickled) == [Secret("correct-horse")] != [other]
    assert credentials.named_in(pickled) == {secret.token: "correct-horse"}
    code = f"""
        import pickle
        try:
            pickle.loads({pickled!r})[0].reveal()
        except LookupError as error:
            print(error)
    """
    assert "another process" in output_of(start_script(code))


def test_a_saved_error_loses_only_the_parts_that_quote_a_secret(tmp_path):
    rows = sb.Rows([("ada", Secret("hunter2").reveal())], ["user", "key"])
    with pytest.raises(sb.StepError) as raised:
        rows.map(n=lambda user, key: {}[key]).collect()
    record = Record(tmp_path)
    record.end("failed", raised.value)
    saved = record.load("error")
    assert (saved.row, saved.place) == ({"user": "ada", "key": "***"}, raised.value.place)
    assert "KeyError('***')" in str(saved.__cause__)
    assert holders_of("hunter2", tmp_path) == []


def test_a_function_reveals_a_secret_in_a_preview_and_in_a_run():
    key = sb.Secret("correct-horse")
    pipe = sb.Rows([1], "n").map_to(size=lambda n: len(key.reveal()))
    assert pipe.preview().rows == pipe.collect() == [(13,)]
