import scaldbook as sb
from scaldbook import Avro, Rows, SequenceFile
from tests.formats import s3


def test_avro_and_sequence_files_on_s3(program, tmp_path):
    rows = [(1, "a"), (0.5, "b")]
    with s3.running(program("weed"), tmp_path) as server:
        for tap, name in [(Avro, "a"), (Avro, "a.avro"), (SequenceFile, "s")]:
            url = server.url(f"data/{name}")
            for row in rows:  # The second makes floats of the first's ints.
                Rows([row], ["key", "value"]).write(tap(url, mode="append")).run()
            with sb.configure(partition_bytes=200):
                assert repr(tap(url).collect()) == repr([(1.0, "a"), (0.5, "b")])
            assert tap(url)._source().sample(2**20).frame.rows() == rows
