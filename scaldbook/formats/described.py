"""Files that name their own fields. They line up by name, and a field that one lacks is None."""

from abc import abstractmethod
from collections.abc import Sequence

from scaldbook.formats.base import RereadError
from scaldbook.formats.files import FileSource, some_of
from scaldbook.formats.paths import File, each_file


class DescribedSource(FileSource):
    """Some of the files give its fields. Any other field restarts the run that meets it."""

    @abstractmethod
    def _fields_in(self, file: File) -> Sequence[str]: ...

    def _holders(self, files: Sequence[File]) -> dict[str, File]:
        """For each field, the first file that has it."""
        holders: dict[str, File] = {}
        for file, fields in zip(files, each_file(self._fields_in, files), strict=True):
            holders.update((field, file) for field in fields if field not in holders)
        return holders

    def _open(self, files: Sequence[File]) -> tuple[str, ...]:
        return tuple(self._holders(some_of(files)))

    def _prepare(self, files: Sequence[File], fields: Sequence[str]) -> None:
        holders, known = self._holders(files), set(self.own_fields)
        if new := [field for field in holders if field not in known]:
            path = holders[new[0]].path
            note = f"{path}: `{new[0]}` is a field that {self.label} did not show at first."
            raise RereadError(self.token, self._with_fields(new), note)

    def _prepare_sample(self, files: Sequence[File]) -> None:
        """A sample opens only its own files."""
