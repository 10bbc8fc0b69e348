"""What belongs to one data set and not to a recipe: where it is, and a person's verdicts on it."""

import hashlib
import os
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from napari_spem.errors import InputError
from napari_spem.io.files import absolute
from napari_spem.io.toml import read_toml, write_toml

VERSION = 1


@dataclass
class Review:
    micrographs: list[Path] = field(default_factory=list)  # absolute
    verdicts: dict[str, bool] = field(default_factory=dict)  # by name; they overrule thresholds
    rejected_classes: list[int] = field(default_factory=list)
    classification: str = ""  # the `fingerprint` of the labels that those numbers refer to

    def rejected_among(self, labels: np.ndarray) -> list[int]:
        """Another classification has other classes under the same numbers."""
        return self.rejected_classes if self.classification == fingerprint(labels) else []


def fingerprint(labels: np.ndarray) -> str:
    return hashlib.sha256(np.asarray(labels, "<i4").tobytes()).hexdigest()[:16]


def read_review(path: Path) -> Review:
    values = read_toml(path)
    try:
        if values["version"] != VERSION:
            raise InputError(f"{path}: needs a newer napari-spem")
        return Review(
            [_found(path.parent, it) for it in values["micrographs"]],
            dict.fromkeys(values["accepted"], True) | dict.fromkeys(values["rejected"], False),
            list(map(int, values["rejected_classes"])),
            str(values["classification"]),
        )
    except InputError:
        raise
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path}: is damaged ({error!r})") from None


def write_review(path: Path, review: Review) -> None:
    places = [
        {"path": it.as_posix(), "from_here": _relative(it, path.parent)}
        for it in review.micrographs
    ]
    values = {
        "version": VERSION,
        "micrographs": places,
        "accepted": sorted(name for name, kept in review.verdicts.items() if kept),
        "rejected": sorted(name for name, kept in review.verdicts.items() if not kept),
        "rejected_classes": review.rejected_classes,
        "classification": review.classification,
    }
    write_toml(path, values)


def _relative(path: Path, folder: Path) -> str:
    same_drive = path.anchor == absolute(folder).anchor
    return Path(os.path.relpath(path, folder) if same_drive else path).as_posix()


def _found(folder: Path, place: dict[str, str]) -> Path:
    """The run folder may have moved with its micrographs, or without them."""
    beside = absolute(folder / place["from_here"])
    return beside if beside.exists() else Path(place["path"])
