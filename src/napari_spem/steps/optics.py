"""The microscope: its parameters, and its CTF under RELION's labels."""

from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np
import pandas as pd

from napari_spem.algorithms.ctf.model import Ctf
from napari_spem.data import CORRECTION_LABEL, DEFOCUS_LABELS
from napari_spem.errors import InputError
from napari_spem.steps.parameters import Parameters, option
from napari_spem.tables import numbers

_VOLTAGE = option("Voltage (kV)", "Accelerating voltage, in kV.", basic=True, ge=20, le=3000)
_CS = option("Cs (mm)", "Spherical aberration, in mm.", basic=True, ge=0, le=20)
_CONTRAST = option(
    "Amplitude contrast", "A fraction: about 0.1 in ice, 0.3 in stain.", basic=True, ge=0, lt=1
)
Voltage = Annotated[float, _VOLTAGE]
Cs = Annotated[float, _CS]
AmplitudeContrast = Annotated[float, _CONTRAST]
OPTICS_LABELS = {
    "voltage": "rlnVoltage",
    "cs": "rlnSphericalAberration",
    "amplitude_contrast": "rlnAmplitudeContrast",
}


class OpticsParameters(Parameters):
    """Each may be left out where a STAR file gives it."""

    voltage: Annotated[float | None, _VOLTAGE] = None
    cs: Annotated[float | None, _CS] = None
    amplitude_contrast: Annotated[float | None, _CONTRAST] = None

    def optics_columns(self, metadata: Mapping[str, Any], source: str) -> dict[str, float]:
        """The values given, or else those of the image's row."""
        values = {name: getattr(self, name) for name in OPTICS_LABELS}
        for name, label in OPTICS_LABELS.items():
            if values[name] is None and label not in metadata:
                flag = name.replace("_", "-")
                raise InputError(
                    f"{source}: the {flag.replace('-', ' ')} is unknown; give it (--{flag})"
                )
            values[name] = metadata[label] if values[name] is None else values[name]
        try:
            checked = OpticsParameters.checked(**values)
        except InputError as error:
            raise InputError(f"{source}: in its STAR file, {error}") from None
        return {label: getattr(checked, name) for name, label in OPTICS_LABELS.items()}


def image_columns(pixel_size: float, box_px: int) -> dict[str, Any]:
    return {"rlnImagePixelSize": pixel_size, "rlnImageSize": box_px, "rlnImageDimensionality": 2}


def ctf_columns(ctf: Ctf) -> dict[str, Any]:
    """Numbers for one image, or (n,) arrays for many. A phase shift is there only if it is used."""
    values = (
        ctf.defocus_u,
        ctf.defocus_v,
        ctf.angle_deg,
        ctf.voltage_kv,
        ctf.cs_mm,
        ctf.amplitude_contrast,
    )
    columns = dict(zip([*DEFOCUS_LABELS, *OPTICS_LABELS.values()], values, strict=True))
    if np.any(ctf.phase_shift_deg):
        columns["rlnPhaseShift"] = ctf.phase_shift_deg
    return {
        label: np.ravel(value) if np.ndim(value) else float(value)
        for label, value in columns.items()
    }


def ctf_of_rows(rows: pd.DataFrame, source: str) -> Ctf:
    """The CTFs of rows that carry their optics, as (n, 1, 1) arrays."""
    if "rlnDefocusU" not in rows:
        raise InputError(f"{source}: has no CTF; estimate it first")
    optics = rows.filter(OPTICS_LABELS.values()).drop_duplicates()
    for group in optics.to_dict("records") or [{}]:
        OpticsParameters().optics_columns(group, source)
    values = [numbers(rows, label, source) for label in [*DEFOCUS_LABELS, *OPTICS_LABELS.values()]]
    values += [
        numbers(rows, label, source, default=0) for label in ("rlnPhaseShift", "rlnCtfBfactor")
    ]
    return Ctf(*(value[:, None, None] for value in values))


def correction_of(rows: pd.DataFrame, source: str) -> str | None:
    """How these images' CTF has been corrected, by this program or by RELION."""
    if CORRECTION_LABEL in rows and (
        noted := [it for it in rows[CORRECTION_LABEL].dropna().unique() if it]
    ):
        return str(noted[0])
    flags = {
        "rlnCtfDataArePhaseFlipped": "phase-flip",
        "rlnCtfDataAreCtfPremultiplied": "premultiplied",
    }
    return next(
        (name for label, name in flags.items() if numbers(rows, label, source, 0).any()), None
    )


def correction_columns(method: str) -> dict[str, Any]:
    """Either method leaves the phases flipped, which is all that RELION can be told."""
    return {CORRECTION_LABEL: method, "rlnCtfDataArePhaseFlipped": 1}
