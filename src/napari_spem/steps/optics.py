"""The microscope: its parameters, and its CTF under RELION's labels."""

from typing import Annotated, Any

import numpy as np
import pandas as pd

from napari_spem.algorithms.ctf.model import Ctf
from napari_spem.steps.parameters import option

Voltage = Annotated[float, option("Voltage (kV)", "Accelerating voltage, in kV.", ge=20, le=3000)]
Cs = Annotated[float, option("Cs (mm)", "Spherical aberration, in mm.", ge=0, le=20)]
AmplitudeContrast = Annotated[
    float, option("Amplitude contrast", "A fraction: about 0.1 in ice, 0.3 in stain.", ge=0, lt=1)
]


def optics_table(microscope: Any, pixel_size: float, box_px: int | None = None) -> pd.DataFrame:
    """One optics group, for particles if they have a box and else for micrographs."""
    group = {
        "rlnOpticsGroup": 1,
        "rlnOpticsGroupName": "opticsGroup1",
        "rlnVoltage": microscope.voltage,
        "rlnSphericalAberration": microscope.cs,
        "rlnAmplitudeContrast": microscope.amplitude_contrast,
    }
    if box_px is None:
        return pd.DataFrame([group | {"rlnMicrographPixelSize": pixel_size}])
    image = {"rlnImagePixelSize": pixel_size, "rlnImageSize": box_px, "rlnImageDimensionality": 2}
    return pd.DataFrame([group | image])


def ctf_columns(ctf: Ctf) -> dict[str, np.ndarray]:
    """The columns that differ from image to image."""
    return {
        "rlnDefocusU": np.ravel(ctf.defocus_u),
        "rlnDefocusV": np.ravel(ctf.defocus_v),
        "rlnDefocusAngle": np.ravel(ctf.angle_deg),
    }
