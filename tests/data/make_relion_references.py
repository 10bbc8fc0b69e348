"""Remake relion.npz with RELION's own programs: `python tests/data/make_relion_references.py`."""

import subprocess
import tempfile
from contextlib import chdir
from pathlib import Path

import mrcfile
import numpy as np

from napari_spem.algorithms.simulate import phantoms

BOX, PIXEL = 48, 7.0
# rot, tilt, psi, origin x and y, defocus U and V, astigmatism angle, phase shift
POSES = np.array(
    [
        [0, 0, 0, 0, 0, 30000, 30000, 0, 0],
        [35, 70, -120, 14, -9, 42000, 31000, 25, 0],
        [-150, 131, 48, -20, 5, 15000, 24000, 110, 40],
    ]
)
STAR = f"""data_optics
loop_
_rlnOpticsGroup
_rlnOpticsGroupName
_rlnVoltage
_rlnSphericalAberration
_rlnAmplitudeContrast
_rlnImagePixelSize
_rlnImageSize
_rlnImageDimensionality
1 opticsGroup1 200 2.7 0.1 {PIXEL} {BOX} 2

data_particles
loop_
_rlnAngleRot
_rlnAngleTilt
_rlnAnglePsi
_rlnOriginXAngst
_rlnOriginYAngst
_rlnDefocusU
_rlnDefocusV
_rlnDefocusAngle
_rlnPhaseShift
_rlnOpticsGroup
""" + "".join(" ".join(map(str, pose)) + " 1\n" for pose in POSES)

target = Path(__file__).absolute().with_name("relion.npz")
with tempfile.TemporaryDirectory() as folder, chdir(folder):
    volume = phantoms.beads_to_volume(phantoms.asymmetric_beads(), BOX, PIXEL)
    mrcfile.write("map.mrc", volume, voxel_size=PIXEL)
    Path("poses.star").write_text(STAR)
    arrays = {"poses": POSES}
    for name, flag in ("projections", ""), ("with_ctf", "--ctf"):
        line = f"relion_project --i map.mrc --o {name} --ang poses.star --angpix {PIXEL} {flag}"
        subprocess.run(line.split(), check=True)
        arrays[name] = mrcfile.read(f"{name}.mrcs").astype(np.float16)
    for group in "C5", "D3", "T", "O", "I", "I1", "I2", "I3", "I4":
        line = f"relion_refine --sym {group} --print_symmetry_ops"
        text = subprocess.run(line.split(), check=True, capture_output=True, text=True).stdout
        rows = [part.split()[:9] for part in text.split("=")[1:]]
        arrays[group] = np.array(rows, np.float32).reshape(-1, 3, 3)
    np.savez_compressed(target, **arrays)
