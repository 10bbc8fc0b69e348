"""Which picks belong to which micrograph."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from napari_spem.batch.runner import Report
from napari_spem.batch.sources import Source, files_below, name_below
from napari_spem.data import Picks
from napari_spem.errors import InputError
from napari_spem.io.picks import PickSet, read_picks
from napari_spem.io.tables import TABLE_SUFFIXES

_ENDINGS = ("", "_autopick", "_manualpick")


class PickFiles:
    """A folder with a file for each micrograph by its exact name, or one file that names them."""

    def __init__(self, path: Path, sources: Sequence[Source]) -> None:
        self._path, self._names = path, [source.name for source in sources]
        self._set = PickSet(path) if path.is_file() else None
        self._files = {} if self._set else pick_files_by_name(path)
        self._paired = self._set.pair_with([it.path for it in sources]) if self._set else {}
        if self._set and len(self._set.names) == len(sources) == 1:
            self._paired = {sources[0].path: self._set.names[0]}  # the person has paired them
        elif self._set and self._set.names == [""]:
            raise InputError(f"{path}: one picks file cannot serve {len(sources)} micrographs")

    def has(self, source: Source) -> bool:
        return source.path in self._paired or any(
            source.name + it in self._files for it in _ENDINGS
        )

    def of(self, source: Source) -> Path:
        if not self.has(source):
            missing = (
                f"picks in {self._path}"
                if self._set
                else f"picks file {self._path / source.name}.star"
            )
            raise InputError(f"{source.path}: has no {missing}")
        if self._set:
            return self._path
        return _one_of(
            next(
                self._files[source.name + it] for it in _ENDINGS if source.name + it in self._files
            )
        )

    def read(self, source: Source) -> Picks:
        file = self.of(source)
        return (
            self._set.of(self._paired[source.path]) if self._set else read_picks(source.reach(file))
        )

    def without_micrograph(self) -> list[str]:
        """A line for the picks of each micrograph that was not given."""
        used = {name + ending for name in self._names for ending in _ENDINGS}
        lines = []
        for name in sorted(self._files.keys() - used):
            with suppress(InputError):
                if len(read_picks(file := self._files[name][0])) or file.suffix == ".star":
                    lines.append(f"{file}: no micrograph named {name} was given")
        left = set(self._set.names) - set(self._paired.values()) if self._set else set()
        return lines + [
            f"{self._path}: no micrograph named {name} was given" for name in sorted(left)
        ]


def pick_files_by_name(folder: Path) -> dict[str, list[Path]]:
    if not folder.is_dir():
        raise InputError(f"{folder}: no such file or folder")
    found: dict[str, list[Path]] = {}
    for file in files_below(folder, TABLE_SUFFIXES):
        found.setdefault(name_below(folder, file), []).append(file)
    return found


def paired_picks(picks: Path, reference: Path, report: Report) -> list[tuple[Picks, Picks]]:
    """Two files, or the files of two folders that share a name. The rest go in `report`."""
    if picks.is_file() or reference.is_file():
        return [(read_picks(picks), read_picks(reference))]
    found, true = pick_files_by_name(picks), pick_files_by_name(reference)
    if not found.keys() & true.keys():
        raise InputError(f"no picks file has the same name in {picks} and {reference}")
    pairs = []
    for name, files in true.items():
        try:
            if name in found:
                pairs.append((read_picks(_one_of(found[name])), read_picks(_one_of(files))))
            elif any(
                file.suffix.lower() not in (".txt", ".csv") for file in files
            ):  # not just notes
                raise InputError(f"{files[0]}: has no picks of that name in {picks}")
        except InputError as error:
            report.failures.append(str(error))
    if unscored := len(found.keys() - true.keys()):
        report.remarks.append(f"{unscored} picks files have no reference and were not scored")
    return pairs


def _one_of(files: list[Path]) -> Path:
    """A STAR file comes before any other of its name."""
    chosen = [it for it in files if it.suffix.lower() == ".star"] or files
    if len(chosen) > 1:
        raise InputError(f"{chosen[0]} and {chosen[1]} are both picks of one micrograph")
    return chosen[0]
