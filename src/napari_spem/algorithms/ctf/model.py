"""The contrast transfer function, with RELION's signs."""

from dataclasses import dataclass

import numpy as np

from napari_spem.runtime.device import array_namespace

# A number, or an array that broadcasts against the frequencies, such as (n, 1, 1) for n images.
Value = float | np.ndarray


def electron_wavelength(voltage_kv: Value) -> Value:
    """The electron's relativistic wavelength, in Å."""
    volts = 1e3 * voltage_kv
    return 12.2643247 / (volts * (1 + 0.978466e-6 * volts)) ** 0.5


@dataclass(frozen=True)
class Ctf:
    """A contrast transfer function, or one for each image if its values are arrays.

    Defoci are in Å, and underfocus is positive. The angle is that of `defocus_u`.
    """

    defocus_u: Value
    defocus_v: Value
    angle_deg: Value
    voltage_kv: Value
    cs_mm: Value
    amplitude_contrast: Value
    phase_shift_deg: Value = 0.0
    b_factor: Value = 0.0  # Å²

    def select(self, index: object) -> "Ctf":
        """Some of the CTFs whose values are arrays."""
        return Ctf(*(value[index] if np.ndim(value) else value for value in vars(self).values()))

    def phase(self, kx: np.ndarray, ky: np.ndarray) -> np.ndarray:
        """The argument of the sine, in float32 radians, at frequencies in 1/Å."""
        wavelength = electron_wavelength(self.voltage_kv)
        mean = np.pi * wavelength * (self.defocus_u + self.defocus_v) / 2
        half = np.pi * wavelength * (self.defocus_u - self.defocus_v) / 2
        twice = 2 * np.radians(self.angle_deg)
        xx, yy, xy, quartic, offset = (
            array_namespace(kx).asarray(value, np.float32)
            for value in (
                mean + half * np.cos(twice),
                mean - half * np.cos(twice),
                2 * half * np.sin(twice),
                np.pi / 2 * 1e7 * self.cs_mm * wavelength**3,
                np.radians(self.phase_shift_deg) + np.arcsin(self.amplitude_contrast),
            )
        )
        kx2, ky2 = kx * kx, ky * ky
        return (xx * kx2 + offset) + yy * ky2 + xy * (kx * ky) - quartic * (kx2 + ky2) ** 2

    def evaluate(self, kx: np.ndarray, ky: np.ndarray) -> np.ndarray:
        """The CTF at frequencies in 1/Å.

        It is positive at low frequencies, so that protein keeps its sign.
        """
        values = np.sin(self.phase(kx, ky))
        if np.any(self.b_factor):
            decay = array_namespace(kx).asarray(self.b_factor / -4, np.float32)
            values = values * np.exp(decay * (kx**2 + ky**2))
        return values
