"""cryoSPARC's `.cs` tables, which are NumPy record arrays."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from napari_spem.data import ANGLE_LABELS, ORIGIN_LABELS
from napari_spem.errors import InputError
from napari_spem.io.files import naming_errors

_SAME = {
    "blob/psize_A": "rlnImagePixelSize",
    "location/micrograph_psize_A": "rlnMicrographPixelSize",
    "ctf/accel_kv": "rlnVoltage",
    "ctf/cs_mm": "rlnSphericalAberration",
    "ctf/amp_contrast": "rlnAmplitudeContrast",
    "ctf/df1_A": "rlnDefocusU",
    "ctf/df2_A": "rlnDefocusV",
    "pick_stats/ncc_score": "rlnAutopickFigureOfMerit",
}
_RADIANS = {"ctf/df_angle_rad": "rlnDefocusAngle", "ctf/phase_shift_rad": "rlnPhaseShift"}
_FROM_ZERO = {
    "ctf/exp_group_id": "rlnOpticsGroup",
    "alignments2D/class": "rlnClassNumber",
    "alignments3D/class": "rlnClassNumber",
    "alignments3D/split": "rlnRandomSubset",
}


def read_cryosparc(path: Path) -> pd.DataFrame:
    """Rows that carry their optics. A field that has no label of RELION's is `cs_<its name>`."""
    try:
        with naming_errors(path):
            # Mapped, so that a header which claims too much allocates nothing.
            records = np.load(path, mmap_mode="r", allow_pickle=False)
        return _to_rows({name: np.array(records[name]) for name in records.dtype.names})
    except InputError:
        raise
    except Exception as error:  # NumPy evaluates the header, which can fail in any way
        raise InputError(f"{path}: not a cryoSPARC table, or cut short ({error!r:.80})") from None


def _to_rows(fields: dict[str, np.ndarray]) -> pd.DataFrame:
    columns: dict[str, Any] = {}
    if "blob/path" in fields:
        places = zip(fields.pop("blob/idx").tolist(), _paths(fields.pop("blob/path")), strict=True)
        columns["rlnImageName"] = [f"{index + 1:06d}@{stack}" for index, stack in places]
        columns |= {"rlnImageSize": fields.pop("blob/shape")[:, 0], "rlnImageDimensionality": 2}
    if "location/center_x_frac" in fields:
        height, width = fields["location/micrograph_shape"].T
        columns["rlnMicrographName"] = _paths(fields.pop("location/micrograph_path"))
        columns["rlnCoordinateX"] = (fields.pop("location/center_x_frac") * width).round(2)
        columns["rlnCoordinateY"] = (fields.pop("location/center_y_frac") * height).round(2)
    if "alignments3D/pose" in fields:
        from scipy.spatial.transform import Rotation

        turns = Rotation.from_rotvec(fields.pop("alignments3D/pose"))
        origins = fields.pop("alignments3D/shift") * fields["alignments3D/psize_A"][:, None]
        poses = np.c_[turns.as_euler("ZYZ", degrees=True), origins].astype(np.float32)
        columns |= zip(ANGLE_LABELS + ORIGIN_LABELS, poses.T, strict=True)
    for name, values in fields.items():
        label = _SAME.get(name, "cs_" + name.replace("/", "_"))
        if name in _RADIANS:
            columns[_RADIANS[name]] = np.degrees(values)
        elif name in _FROM_ZERO:
            columns[_FROM_ZERO[name]] = values + 1
        elif values.ndim == 1:
            columns[label] = _paths(values) if values.dtype.kind == "S" else values
        else:
            parts = values.reshape(len(values), int(np.prod(values.shape[1:]))).T
            columns |= {f"{label}_{index}": part for index, part in enumerate(parts)}
    return pd.DataFrame(columns)


def _paths(values: np.ndarray) -> list[str]:
    """An exported table marks its paths with `>`."""
    return [it.decode("utf-8", "surrogateescape").removeprefix(">") for it in values.tolist()]
