"""What belongs to one data set and not to a recipe: where it is, and a person's verdicts on it."""

import hashlib
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from napari_spem.errors import InputError
from napari_spem.io.files import IMAGE_SUFFIXES, absolute, split_suffix
from napari_spem.io.sources import Source
from napari_spem.io.toml import checked_version, read_toml, with_plain_keys, write_toml
from napari_spem.steps.parameters import no_such
from napari_spem.workflow.starts import GROUPS, Places

VERSION = 2
_CHOICE_KEYS = ["rejected_classes", "classification"]
_KEYS = ["version", "accepted", "rejected", *GROUPS, "marks", "classes", "earlier_classes"]
_ONLY_CLASSIFICATION_OF_VERSION_1 = "classify2d"


@dataclass(frozen=True)
class ClassChoice:
    rejected: Sequence[int]
    classification: str  # the `fingerprint` of the labels; empty if typed before there were any


@dataclass
class Review:
    starts: dict[str, Places] = field(default_factory=dict)  # by group
    verdicts: dict[str, bool] = field(default_factory=dict)  # as typed; they overrule thresholds
    classes: dict[str, ClassChoice] = field(default_factory=dict)  # by the recipe's entry
    earlier_classes: dict[str, list[int]] = field(default_factory=dict)  # by `fingerprint`

    def rejected_among(self, name: str, labels: np.ndarray) -> list[int]:
        """Another classification has other classes under the same numbers."""
        choice, own = self.classes.get(name), fingerprint(labels)
        if choice and choice.classification in ("", own):
            return list(choice.rejected)
        return self.earlier_classes.get(own, [])

    def choose_classes(self, name: str, labels: np.ndarray, rejected: Sequence[int]) -> None:
        """The choice among an earlier classification is kept, in case that is made again."""
        before, own = self.classes.get(name), fingerprint(labels)
        if before and before.rejected and before.classification:
            self.earlier_classes[before.classification] = list(before.rejected)
        self.earlier_classes.pop(own, None)
        self.classes[name] = ClassChoice(list(rejected), own)

    def judge(self, sources: Sequence[Source], names: Collection[str], accept: bool | None) -> None:
        """Give those micrographs a verdict, or with None take it back, however it was typed."""
        name_of = name_finder(sources)
        self.verdicts = {it: kept for it, kept in self.verdicts.items() if name_of(it) not in names}
        if accept is not None:
            self.verdicts |= dict.fromkeys(names, accept)

    def verdicts_on(self, sources: Sequence[Source]) -> dict[str, bool]:
        """By the micrographs' own names. A rejection overrules an acceptance."""
        found, name_of = {}, name_finder(sources)
        for typed, kept in sorted(self.verdicts.items(), key=lambda verdict: not verdict[1]):
            if name := name_of(typed):
                found[name] = kept
        return found


def name_finder(sources: Sequence[Source]) -> Callable[[str], str | None]:
    """A function from what a person typed to the one micrograph that it means, if there is one.

    That may be its name or the end of its path, with any image's extension or none.
    """
    names = {source.name for source in sources}
    by_stem: dict[str, list[Source]] = {}

    def name_of(typed: str) -> str | None:
        if typed in names:
            return typed
        if not by_stem:
            for source in sources:
                by_stem.setdefault(PurePosixPath(source.name).name, []).append(source)
        parts = [it for it in plain_name(typed).split("/") if it not in ("", ".", "..")]
        if "/".join(parts) in names:
            return "/".join(parts)
        fits = [
            source.name
            for source in (by_stem.get(parts[-1], []) if parts else [])
            if list(absolute(source.path).parts[-len(parts) : -1]) == parts[:-1]
        ]
        return fits[0] if len(fits) == 1 else None

    return name_of


def plain_name(typed: str) -> str:
    """Without an image's or a picks file's extension, and with forward slashes."""
    folder, slash, file = typed.strip().replace("\\", "/").rpartition("/")
    stem, suffix = split_suffix(Path(file or "."))
    return folder + slash + (stem if suffix in (*IMAGE_SUFFIXES, ".star") else file)


def fingerprint(labels: np.ndarray) -> str:
    return hashlib.sha256(np.asarray(labels, "<i4").tobytes()).hexdigest()[:16]


def read_review(path: Path) -> Review:
    """Of either version. One name or number may stand for a list of it."""
    values = with_plain_keys(read_toml(path), path)
    checked_version(values.get("version"), VERSION, path)
    try:
        _check_keys(values, _KEYS + _CHOICE_KEYS)
        sections = with_plain_keys(values.get("classes", {}), path)
        classes = {name: _choice(with_plain_keys(it, path)) for name, it in sections.items()}
        if loose := _numbers(values.get("rejected_classes", [])):
            mark = str(values.get("classification", ""))
            classes[_ONLY_CLASSIFICATION_OF_VERSION_1] = ClassChoice(loose, mark)
        return Review(
            {it: _places(values, it) for it in GROUPS if values.get(it)},
            dict.fromkeys(_names(values, "accepted"), True)
            | dict.fromkeys(_names(values, "rejected"), False),
            classes,
            {mark: _numbers(it) for mark, it in values.get("earlier_classes", {}).items()},
        )
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{path}: is damaged ({error!r})") from None


def write_review(path: Path, review: Review) -> None:
    values: dict[str, Any] = {
        "version": VERSION,
        "accepted": sorted(name for name, kept in review.verdicts.items() if kept),
        "rejected": sorted(name for name, kept in review.verdicts.items() if not kept),
    }
    for group, places in review.starts.items():
        ways = zip(places.paths, places.from_run, strict=True)
        values[group] = [{"path": it.as_posix(), "from_here": way} for it, way in ways]
    tables = {
        "classes": {
            name: dict(zip(_CHOICE_KEYS, (list(it.rejected), it.classification), strict=True))
            for name, it in review.classes.items()
        },
        "earlier_classes": review.earlier_classes,
        "marks": {group: dict(places.marks) for group, places in review.starts.items()},
    }
    write_toml(path, values | {name: table for name, table in tables.items() if table})


def _check_keys(values: Mapping[str, Any], known: list[str]) -> None:
    if unknown := [key for key in values if key not in known]:
        raise InputError(no_such("key", unknown[0], known))


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _names(values: Mapping[str, Any], key: str) -> list[str]:
    names = _as_list(values.get(key, []))
    if odd := [it for it in names if type(it) not in (str, int)]:
        raise InputError(f"{key} should list names in quotes, not {odd[0]!r}")
    return [str(name) for name in names if name != ""]


def _numbers(value: Any) -> list[int]:
    if odd := [it for it in _as_list(value) if not str(it).strip().isdecimal()]:
        raise InputError(f"rejected classes should be numbers from 1, not {odd[0]!r}")
    return [int(it) for it in _as_list(value)]


def _choice(section: Mapping[str, Any]) -> ClassChoice:
    if "rejected" in section or "accepted" in section:
        raise InputError(
            "verdicts on micrographs belong at the top, and on classes in rejected_classes"
        )
    _check_keys(section, _CHOICE_KEYS)
    rejected = _numbers(section.get("rejected_classes", []))
    return ClassChoice(rejected, str(section.get("classification", "")))


def _places(values: Mapping[str, Any], group: str) -> Places:
    marks = values.get("marks", {}).get(group, {})
    # A line added at the end of the file lands in its last table.
    for table in marks, *values[group]:
        if stray := {"accepted", "rejected", "rejected_classes"} & table.keys():
            raise InputError(f"{stray.pop()} belongs at the top of the file")
    places = values[group]
    return Places([Path(it["path"]) for it in places], [it["from_here"] for it in places], marks)
