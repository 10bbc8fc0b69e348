"""Which picks belong to which micrograph."""

from collections.abc import Sequence
from pathlib import Path

from napari_spem.data import Picks
from napari_spem.errors import InputError
from napari_spem.io.pairing import PICKS_ENDINGS
from napari_spem.io.picks import PickSet, read_picks
from napari_spem.io.sources import Source, files_below, name_below
from napari_spem.io.tables import TABLE_SUFFIXES

_NOTES_SUFFIXES = (".txt", ".csv")  # of files that are as often something other than picks


class PickFiles:
    """A folder with a file for each micrograph by its exact name, or one file that names them."""

    def __init__(self, path: Path, sources: Sequence[Source]) -> None:
        self._path = path
        self._sources = sources
        self._set = PickSet(path) if path.is_file() else None
        self._names = _names_in(self._set, sources) if self._set else {}
        self._files = {} if self._set else pick_files_by_name(path)

    def has(self, source: Source) -> bool:
        return source.path in self._names or bool(self._files_of(source))

    def of(self, source: Source) -> Path:
        """The file that has its picks."""
        if source.path in self._names:
            return self._path
        if self._set:
            raise InputError(f"{source.path}: has no picks in {self._path}")
        files = self._files_of(source)
        if not files:
            raise InputError(f"{source.path}: has no picks file {self._path / source.name}.star")
        return _one_of(files)

    def files(self, source: Source) -> list[Path]:
        """Every file that `read` reads for it."""
        file = self.of(source)
        listed = self._set.listed_file(self._names[source.path]) if self._set else None
        return [file, listed] if listed else [file]

    def read(self, source: Source) -> Picks:
        file = self.of(source)
        if self._set:
            return self._set.of(self._names[source.path])
        return read_picks(source.reach(file))

    def without_micrograph(self) -> list[str]:
        """A line for the picks of each micrograph that was not given."""
        if self._set:
            left = dict.fromkeys(set(self._set.names) - set(self._names.values()), self._path)
        else:
            used = {name for source in self._sources for name in _file_names(source)}
            unused = {name: files[0] for name, files in self._files.items() if name not in used}
            left = {name: file for name, file in unused.items() if _holds_picks(file)}
        return [f"{left[name]}: no micrograph named {name} was given" for name in sorted(left)]

    def _files_of(self, source: Source) -> list[Path]:
        return next((self._files[name] for name in _file_names(source) if name in self._files), [])


def pick_files_by_name(folder: Path) -> dict[str, list[Path]]:
    if not folder.is_dir():
        raise InputError(f"{folder}: no such file or folder")
    found: dict[str, list[Path]] = {}
    for file in files_below(folder, TABLE_SUFFIXES):
        found.setdefault(name_below(folder, file), []).append(file)
    return found


def paired_picks(
    picks: Path, reference: Path, failures: list[str], remarks: list[str]
) -> list[tuple[Picks, Picks]]:
    """Two files, or the files of two folders that share a name. The rest each add a line."""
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
            elif any(file.suffix.lower() not in _NOTES_SUFFIXES for file in files):
                raise InputError(f"{files[0]}: has no picks of that name in {picks}")
        except InputError as error:
            failures.append(str(error))
    if unscored := len(found.keys() - true.keys()):
        remarks.append(f"{unscored} picks files have no reference and were not scored")
    return pairs


def _names_in(picks: PickSet, sources: Sequence[Source]) -> dict[Path, str]:
    """The name by which the file knows each micrograph that it has picks of."""
    if len(picks.names) == len(sources) == 1:
        return {sources[0].path: picks.names[0]}  # the person has paired them
    if picks.names == [""]:
        raise InputError(f"{picks.path}: one picks file cannot serve {len(sources)} micrographs")
    return picks.pair_with([source.path for source in sources])


def _file_names(source: Source) -> list[str]:
    """What its picks file may be called, the first choice first."""
    return [source.name + ending for ending in ("", *PICKS_ENDINGS)]


def _holds_picks(file: Path) -> bool:
    """Notes and logs lie among picks files too."""
    try:
        return len(read_picks(file)) > 0 or file.suffix == ".star"
    except InputError:
        return False


def _one_of(files: list[Path]) -> Path:
    """A STAR file comes before any other of its name."""
    chosen = [it for it in files if it.suffix.lower() == ".star"] or files
    if len(chosen) > 1:
        raise InputError(f"{chosen[0]} and {chosen[1]} are both picks of one micrograph")
    return chosen[0]
