"""Every step and method, its inputs, and the fastest peer that Debian or PyPI has."""

import os
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

OPTICS = {"voltage": 120, "cs": 2, "amplitude_contrast": 0.1}
IMAGE, PICKS = "image/micrographs/simulated_001.mrc", "image/truth/simulated_001.star"
LIST, POSED, UNPOSED = "image/micrographs.star", "stack/particles.star", "unposed.star"
MAP = "stack/phantom.map"
# (pixels across a micrograph, particles). The usual sizes are 4,096 and 1,000.
SIZES = {"small": (2048, 500), "large": (12_960, 10_000)}


@dataclass(frozen=True)
class Peer:
    name: str
    command: tuple[str, ...]


@dataclass(frozen=True)
class Case:
    verb: str
    widget: str
    given: str
    options: dict[str, Any] = field(default_factory=dict)
    peer: Peer | None = None
    also: tuple[str, str] | None = None  # a second input's flag, if it has one, and its file

    @property
    def name(self) -> str:
        return f"{self.verb} {self.options.get('method', '')}".strip()

    @property
    def files(self) -> list[str]:
        return [it for it in (self.given, self.also and self.also[1]) if it]


def _python(library: str, method: str, given: str = IMAGE) -> Peer:
    return Peer(library, (sys.executable, str(Path(__file__).with_name("peers.py")), method, given))


def _relion(line: str) -> Peer:
    return Peer("RELION", tuple(f"relion_{line}".split()))


def _relion_refine(options: str) -> Peer:
    """At the sampling that RELION's interface proposes, with the particles in memory."""
    return _relion(
        f"refine --i {UNPOSED} --o peer --ctf --particle_diameter 260 --flatten_solvent "
        "--zero_mask --oversampling 1 --offset_range 5 --offset_step 2 --dont_check_norm "
        f"--preread_images --dont_combine_weights_via_disc --pool 30 --j {os.cpu_count()} {options}"
    )


def micrograph_cases(side_px: int) -> list[Case]:
    denoisers = dict.fromkeys(["wavelet", "low-pass", "band-pass"], "scikit-image")
    log_picker = _relion(
        f"autopick --i {LIST} --odir peer/ --pickname autopick --LoG --LoG_diam_min 140 "
        "--LoG_diam_max 230 --shrink 0 --lowpass 20"
    )
    extractor = _relion(
        f"preprocess --i {LIST} --coord_dir ./ --coord_suffix .star --extract --extract_size 320 "
        "--scale 64 --norm --bg_radius 24 --invert_contrast --part_dir peer/ "
        "--part_star peer/particles.star"
    )
    narrow, boxes, picks = {"diameter": 230}, {"box": 320, "rescale": 64}, ("--picks", PICKS)
    return [
        Case("simulate", "Simulate", "", {"size": side_px, "count": 1}),
        *(
            Case("denoise", "Denoise", IMAGE, {"method": it}, _python(library, it))
            for it, library in (denoisers | {"diffusion": "NumPy"}).items()
        ),
        Case("ctf", "Estimate CTF", IMAGE, OPTICS),
        *(
            Case("correct", "Correct CTF", LIST, {"method": it}, _python("SciPy", it))
            for it in ("phase-flip", "wiener")
        ),
        *(
            Case("pick", "Pick particles", IMAGE, narrow | {"method": it}, log_picker)
            for it in ("templates", "border", "blob")
        ),
        Case("segment", "Outline picks", IMAGE, narrow, also=picks),
        Case("score", "Score picks", PICKS, narrow, also=("", PICKS)),
        Case("extract", "Extract particles", LIST, boxes, extractor, picks),
    ]


def particle_cases() -> list[Case]:
    wide, reference = {"diameter": 260}, ("--reference", MAP)
    in_2d, from_map = "--psi_step 12 --tau2_fudge 2", f"--ref {MAP}:mrc --firstiter_cc"
    aligner, classifier = (_relion_refine(f"{in_2d} --K {k} --iter 25") for k in (1, 10))
    clusterers = {it: _python("scikit-learn", it, POSED) for it in ("ward", "cmeans")}
    sizes = {it: {"classes": 9} for it in ("ward", "cmeans", "fuzzy-cmeans")}
    sizes |= {it: {"rows": 3, "columns": 3} for it in ("som", "fuzzy-som", "kerdensom")}
    assigner = _relion_refine(f"{from_map} --iter 1")
    inverter = _relion(f"reconstruct --i {POSED} --o peer.mrc --ctf")
    refiner = _relion_refine(f"{from_map} --ini_high 40 --iter 12")
    return [
        *(
            Case("align2d", "Align in 2D", UNPOSED, wide | {"method": it}, aligner)
            for it in ("likelihood", "correlation")
        ),
        Case("classify2d", "Classify in 2D", UNPOSED, wide | {"classes": 10}, classifier),
        *(
            Case(
                "cluster",
                "Cluster aligned particles",
                POSED,
                wide | size | {"method": it},
                clusterers.get(it),
            )
            for it, size in sizes.items()
        ),
        *(
            Case("assign", "Assign poses", UNPOSED, wide | {"method": it}, assigner, reference)
            for it in ("continuous", "projection", "radon", "wavelet")
        ),
        Case("reconstruct", "Reconstruct", POSED, {"method": "fourier"}, inverter),
        *(
            Case("reconstruct", "Reconstruct", POSED, {"method": it})
            for it in ("wbp", "art", "sirt")
        ),
        Case(
            "initial-model",
            "Find a first map",
            UNPOSED,
            wide,
            _relion_refine("--sgd --denovo_3dref"),
        ),
        Case("refine", "Refine in 3D", UNPOSED, wide, refiner, reference),
        Case("compare", "Compare maps", MAP, also=("--truth", MAP)),
    ]
