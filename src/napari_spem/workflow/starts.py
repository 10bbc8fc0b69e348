"""What a run was started with, and finding that again after the run has moved."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from napari_spem.data import Volume
from napari_spem.errors import InputError
from napari_spem.io.files import absolute, exists, relative_path, split_suffix
from napari_spem.io.identity import digest, fingerprint
from napari_spem.io.images import read_image
from napari_spem.io.particles import holds_particles
from napari_spem.io.sources import find_micrographs
from napari_spem.kinds import inputs as kinds
from napari_spem.kinds.inputs import Kind

GROUPS = MICROGRAPHS, PARTICLES, MAPS = "micrographs", "particles", "maps"
Starts = Mapping[str, Sequence[Path]]  # by group, absolute
_SAMPLED = 3


@dataclass(frozen=True)
class Places:
    """Where one group's files were, as `review.toml` has it."""

    paths: Sequence[Path]
    from_run: Sequence[str]
    marks: Mapping[str, str] = field(default_factory=dict)  # some files' hashes, by file name

    @classmethod
    def of(cls, group: str, paths: Sequence[Path], run: Path) -> "Places":
        marks: dict[str, str] = {}
        for file in _files(group, paths, run):
            with suppress(InputError):
                marks[file.name] = _mark(file)
            if len(marks) == _SAMPLED:
                break
        return cls(paths, [relative_path(path, run) for path in paths], marks)

    def candidates(self, run: Path) -> tuple[list[Path], list[Path]]:
        """Where they are if they moved with the run, and where if they stayed."""
        pairs = [
            (absolute(run / way), old) for way, old in zip(self.from_run, self.paths, strict=True)
        ]
        moved = [new if exists(new) else old for new, old in pairs]
        return moved, [old if exists(old) or not exists(new) else new for new, old in pairs]

    def fit(self, group: str, paths: Sequence[Path], run: Path) -> bool:
        """Whether those paths lead to a file that is known to be one of these."""
        for file in _files(group, paths, run):
            with suppress(InputError):
                if file.name in self.marks and _mark(file) == self.marks[file.name]:
                    return True
        return False


def sort_into_groups(paths: Sequence[Path]) -> dict[str, list[Path]]:
    """Tell micrographs, particles and maps apart by what their files hold."""
    groups: dict[str, list[Path]] = {}
    for path in paths:
        groups.setdefault(_group_of(path), []).append(absolute(path))
    if len(groups.get(PARTICLES, ())) > 1 or len(groups.get(MAPS, ())) > 2:
        raise InputError("a run takes one particles file, and one map or two half maps")
    return groups


def by_kind(starts: Starts) -> dict[Kind, Sequence[Path]]:
    maps = starts.get(MAPS, ())
    offered = {
        kinds.MICROGRAPHS: starts.get(MICROGRAPHS, ()),
        kinds.PARTICLES: starts.get(PARTICLES, ()),
        kinds.PICKS: starts.get(PARTICLES, ()),
        kinds.MAP if len(maps) == 1 else kinds.HALF_MAPS: maps,
    }
    return {kind: paths for kind, paths in offered.items() if paths}


def find_starts(run: Path, recorded: Mapping[str, Places], given: Starts) -> dict[str, list[Path]]:
    """A run's own files. Any that are `given` must be those, since its verdicts are about them."""
    found = {group: list(paths) for group, paths in given.items()}
    for group, places in recorded.items():
        if group not in given:
            found[group] = _find(group, places, run)
        elif group != MAPS:
            _check_given(group, places, given[group], run)
    return found


def _find(group: str, places: Places, run: Path) -> list[Path]:
    moved, stayed = places.candidates(run)
    if moved == list(places.paths):
        return moved
    if not places.marks:  # version 1 kept none, but two copies of one data set are as good
        old = Places.of(group, stayed, run)
        if moved == stayed or not old.marks or old.fit(group, moved, run):
            return moved
        raise InputError(
            f"{run}: has moved, and its {group} could be {moved[0]} or {stayed[0]}, which differ; "
            f"give the right ones: spem run {run / 'recipe.toml'} {group.upper()} --out {run}"
        )
    if places.fit(group, moved, run):
        return moved
    return list(places.paths)  # if they are gone, whatever needs them says so


def _check_given(group: str, places: Places, given: Sequence[Path], run: Path) -> None:
    moved, stayed = places.candidates(run)
    if set(given) == set(places.paths) or (not places.marks and set(given) == set(moved)):
        return
    is_same_data = not places.marks or places.fit(group, given, run)
    has_others = set(given) != set(moved) and all(map(exists, stayed))
    if has_others or not is_same_data:
        own = stayed[0] if has_others else places.paths[0]
        raise InputError(f"{run}: is the run of {own}; choose another folder")


def _group_of(path: Path) -> str:
    suffix = split_suffix(path)[1]
    with suppress(InputError):  # a bad file is reported by the first step that reads it
        if suffix in (".mrcs", ".stk") or (suffix in (".star", ".cs") and holds_particles(path)):
            return PARTICLES
        if suffix in (".mrc", ".map", ".vol", ".spi") and isinstance(read_image(path), Volume):
            return MAPS
    return MICROGRAPHS


def _files(group: str, paths: Sequence[Path], run: Path) -> Sequence[Path]:
    if group != MICROGRAPHS:
        return paths
    try:
        return [source.path for source in find_micrographs(paths, skip=run)]
    except InputError:
        return []


def _mark(file: Path) -> str:
    return digest(file) if file.suffix == ".star" else fingerprint(file)
