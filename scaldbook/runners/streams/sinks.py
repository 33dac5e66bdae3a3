"""Which sinks a stream can write."""

from scaldbook.formats.base import Sink
from scaldbook.formats.file_sink import FileSink
from scaldbook.formats.null import NullSink
from scaldbook.formats.store.tap import StoreSink
from scaldbook.formats.text_sink import TextFormat


def mode_of_sink(sink: Sink) -> str:
    return getattr(sink, "mode", None) or sink.effect()


def objection(sink: Sink, is_table: bool) -> str | None:
    """Why the sink cannot take a running aggregate whole, again and again, or else new rows."""
    if isinstance(sink, StoreSink | NullSink):
        return None
    mode = mode_of_sink(sink)
    if is_table:
        if mode != "replace" or (isinstance(sink, FileSink) and sink.keys):
            return (
                "a running aggregate's rows keep changing, and this sink would keep the old ones. "
                'Use sum_into(Store(...)), a sink with mode="replace", or a window'
            )
    elif not isinstance(sink, FileSink):
        if mode != "append":
            return 'each batch adds rows to it, so it needs mode="append"'
    elif sink.is_one_file and (sink.entry.store or not isinstance(sink.format, TextFormat)):
        return "rows cannot be added to this file. Leave the extension off, to write a folder"
    return None
