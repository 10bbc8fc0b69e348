"""2D classification against the particle count, the box and the cores; and Ward beside SciPy."""

import sys

from measure import row, run, scratch_folder, spem, table, take_particles

SIMULATE = "simulate --kind particles --specimen asymmetric"
POINTS = "import numpy as np; points = np.random.default_rng(0).standard_normal((20_000, 15))"
WARDS = {
    "SciPy": "from scipy.cluster.hierarchy import ward; ward(points)",
    "napari-spem": "from napari_spem.algorithms.clustering.ward import ward_linkage as ward; "
    "ward(points, np.ones(len(points)))",
}


def classify(folder: str, count: int, classes: int, one_thread: bool = False) -> None:
    """Classify the first `count` particles of a simulation, without their true poses."""
    box = take_particles(f"{folder}/particles.star", "unposed.star", count)
    cost = spem(f"classify2d unposed.star --classes {classes} --diameter 270 --out out", one_thread)
    row(f"{count:,}", box, classes, "1" if one_thread else "all", cost.wall_s, cost.peak_mb)


if __name__ == "__main__":
    with scratch_folder():
        table("Ward, 20,000 × 15, whole process", "CPU s", "Peak MB")
        for name, code in WARDS.items():
            cost = run(sys.executable, "-c", f"{POINTS}; {code}")
            row(name, cost.cpu_s, cost.peak_mb)

        spem(f"{SIMULATE} --count 100000 --out small", one_thread=False)
        spem(f"{SIMULATE} --count 2000 --box 256 --snr 0.004 --out large", one_thread=False)
        table("Particles", "Box", "Classes", "Cores", "Wall s", "Peak MB")
        classify("small", 5000, 20, one_thread=True)
        classify("small", 5000, 20)
        classify("large", 2000, 20)
        classify("small", 100_000, 50)
