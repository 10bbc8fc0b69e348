"""Every step and method, its inputs, and the fastest peer that Debian or PyPI has."""

import sys
from dataclasses import dataclass, field
from typing import Any

OPTICS = {"voltage": 120, "cs": 2, "amplitude_contrast": 0.1}
IMAGE, PICKS = "image/micrographs/simulated_001.mrc", "image/truth/simulated_001.star"
LIST, POSED, UNPOSED = "image/micrographs.star", "stack/particles.star", "unposed.star"
MAP = "stack/phantom.map"
# (pixels across a micrograph, particles). The usual sizes are 4,096 and 1,000.
SIZES = {"small": (2048, 500), "large": (12_960, 10_000)}


@dataclass(frozen=True)
class Case:
    verb: str
    widget: str
    given: str
    options: dict[str, Any] = field(default_factory=dict)
    peer: str = ""
    peer_command: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return f"{self.verb} {self.options.get('method', '')}".strip()


def _python(code: str) -> tuple[str, ...]:
    """A peer that reads the micrograph as `a`, and whose `b` is written."""
    start = f"import mrcfile, numpy as np; a = mrcfile.read('{IMAGE}')"
    return sys.executable, "-c", f"{start}\n{code}\nmrcfile.write('peer.mrc', b.astype('f4'), True)"


def _relion(line: str) -> tuple[str, ...]:
    return tuple(f"relion_{line}".split())


_DIFFUSION = """b = a.copy()
for _ in range(30):
    d, r = (0.2 * s * np.exp(s * s / -400) for s in (np.diff(b, axis=0), np.diff(b)))
    b[:-1] += d; b[1:] -= d; b[:, :-1] += r; b[:, 1:] -= r"""
_BUTTERWORTH = "from skimage.filters import butterworth as f; b = f(a, 0.055, False)"
_DENOISING = {
    "wavelet": (
        "scikit-image",
        "from skimage.restoration import denoise_wavelet as f; b = f(a, wavelet='sym4')",
    ),
    "low-pass": ("scikit-image", _BUTTERWORTH),
    "band-pass": ("scikit-image", f"{_BUTTERWORTH}; b = f(b, 0.001)"),
    "diffusion": ("NumPy", _DIFFUSION),
}
_LOG = _relion(
    f"autopick --i {LIST} --odir peer/ --pickname autopick --LoG --LoG_diam_min 140 "
    "--LoG_diam_max 230 --shrink 0 --lowpass 20"
)
_PREPROCESS = _relion(
    f"preprocess --i {LIST} --coord_dir ./ --coord_suffix .star --extract --extract_size 320 "
    "--scale 64 --norm --bg_radius 24 --invert_contrast --part_dir peer/ --part_star peer/p.star"
)
_RECONSTRUCT = _relion(f"reconstruct --i {POSED} --o peer.mrc --ctf")
_WIDE = {"diameter": 260}
CASES = [
    *(
        Case("denoise", "Denoise", IMAGE, {"method": it}, peer, _python(code))
        for it, (peer, code) in _DENOISING.items()
    ),
    Case("ctf", "Estimate CTF", IMAGE, OPTICS),
    *(Case("correct", "Correct CTF", LIST, {"method": it}) for it in ("phase-flip", "wiener")),
    *(
        Case("pick", "Pick particles", IMAGE, {"method": it, "diameter": 230}, "RELION", _LOG)
        for it in ("templates", "border", "blob")
    ),
    Case("segment", "Outline picks", IMAGE, {"diameter": 230}),
    Case("extract", "Extract particles", LIST, {"box": 320, "rescale": 64}, "RELION", _PREPROCESS),
    *(
        Case("align2d", "Align in 2D", UNPOSED, _WIDE | {"method": it})
        for it in ("likelihood", "correlation")
    ),
    Case("classify2d", "Classify in 2D", UNPOSED, _WIDE | {"classes": 10}),
    *(
        Case("cluster", "Cluster aligned particles", POSED, _WIDE | {"method": it, "classes": 9})
        for it in ("ward", "cmeans", "fuzzy-cmeans")
    ),
    *(
        Case(
            "cluster",
            "Cluster aligned particles",
            POSED,
            _WIDE | {"method": it, "rows": 3, "columns": 3},
        )
        for it in ("som", "fuzzy-som", "kerdensom")
    ),
    *(
        Case("assign", "Assign poses", UNPOSED, _WIDE | {"method": it})
        for it in ("continuous", "projection", "radon", "wavelet")
    ),
    Case("reconstruct", "Reconstruct", POSED, {"method": "fourier"}, "RELION", _RECONSTRUCT),
    *(Case("reconstruct", "Reconstruct", POSED, {"method": it}) for it in ("wbp", "art", "sirt")),
    Case("initial-model", "Find a first map", UNPOSED, _WIDE),
    Case("refine", "Refine in 3D", UNPOSED, _WIDE),
]
