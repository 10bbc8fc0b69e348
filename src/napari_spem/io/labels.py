"""The STAR labels that files are read by. Their letter case does not count."""

from napari_spem.data import ANGLE_LABELS, DEFOCUS_LABELS, ORIGIN_LABELS, PICK_LABELS
from napari_spem.tables import OPTICS_GROUP_LABELS

X, Y, SCORE = PICK_LABELS["x"], PICK_LABELS["y"], PICK_LABELS["score"]
NAME = "rlnMicrographName"
BOX_LABEL = "spemBoxSize"  # in pixels, of picks that came as boxes
PIXEL_SIZE_LABEL = "spemPixelSize"  # a column, because RELION reads one block of a picks file
_USED = [
    *ANGLE_LABELS,
    *DEFOCUS_LABELS,
    *ORIGIN_LABELS,
    *PICK_LABELS.values(),
    *OPTICS_GROUP_LABELS,
    *("rlnImageName", "rlnMicrographName", "rlnMicrographCoordinates", "rlnClassNumber"),
    *("rlnOriginX", "rlnOriginY", "rlnDetectorPixelSize", "rlnMagnification", "rlnRandomSubset"),
    *("rlnPhaseShift", "rlnCtfBfactor", "rlnCtfScalefactor", "rlnCtfMaxResolution"),
    BOX_LABEL,
    PIXEL_SIZE_LABEL,
]
_BY_LOWER_CASE = {label.lower(): label for label in _USED}


def usual_spelling(label: str) -> str:
    """Of those that are used here; others stay as they are."""
    return _BY_LOWER_CASE.get(label.lower(), label)
