"""Group particles that are already aligned."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import model_validator

from napari_spem.algorithms.alignment.observations import PolarWorkspace
from napari_spem.algorithms.clustering import msa, som
from napari_spem.algorithms.clustering.cmeans import cmeans, nearest_centres
from napari_spem.algorithms.clustering.fuzzy import fuzzy_cmeans
from napari_spem.algorithms.clustering.tree import Tree
from napari_spem.data import Particles
from napari_spem.kinds import outputs
from napari_spem.results import Classes
from napari_spem.runtime.progress import Progress, part_of, silent
from napari_spem.steps import suggestions
from napari_spem.steps.classes import MOST_CLASSES, make_classes, to_classify
from napari_spem.steps.declaration import PARTICLES, Step
from napari_spem.steps.parameters import option
from napari_spem.steps.references import SORZANO
from napari_spem.steps.stacks import PreparedParticles, StackParameters
from napari_spem.steps.stage_cache import NO_CACHE, StageCache

_ON_A_GRID = "method=som|fuzzy-som|kerdensom"
_OF_THE_GROUPING = (
    *("method", "classes", "rows", "columns"),
    *("first_stage", "fuzziness", "smoothness", "seed"),
)
_MOST_WARD_LEAVES, _DEFAULT_FIRST_STAGE = 50_000, 1000


class ClusterParameters(StackParameters):
    method: Annotated[
        Literal["ward", "cmeans", "fuzzy-cmeans", "som", "fuzzy-som", "kerdensom"],
        option("Method", "ward builds a tree; the last three lay classes on a grid.", basic=True),
    ] = "ward"
    classes: Annotated[
        int | None,
        option(
            "Classes",
            "How many; ward can choose.",
            basic=True,
            when="method=ward|cmeans|fuzzy-cmeans",
            ge=1,
            le=MOST_CLASSES,
        ),
    ] = None
    rows: Annotated[
        int, option("Rows", "Of the grid.", basic=True, when=_ON_A_GRID, ge=1, le=20)
    ] = 4
    columns: Annotated[
        int, option("Columns", "Of the grid.", basic=True, when=_ON_A_GRID, ge=1, le=20)
    ] = 4
    components: Annotated[
        int, option("Components", "How many principal components describe an image.", ge=2, le=100)
    ] = 10
    first_stage: Annotated[
        int | None,
        option(
            "First stage",
            "Run C-means with this many classes before ward.",
            when="method=ward",
            ge=2,
            le=5000,
        ),
    ] = None
    fuzziness: Annotated[
        float,
        option(
            "Fuzziness",
            "The paper's m; near 1 is crisp.",
            when="method=fuzzy-cmeans|fuzzy-som",
            ge=1.05,
            le=5,
        ),
    ] = 1.3
    smoothness: Annotated[
        float,
        option(
            "Smoothness",
            "The paper's κ, in particles per class.",
            when="method=fuzzy-som",
            ge=0,
            le=1e3,
        ),
    ] = 0.05

    @model_validator(mode="after")
    def _classes_are_known(self) -> Self:
        if self.classes is None and "cmeans" in self.method:
            raise ValueError(f"classes is needed for {self.method}")
        if self.first_stage and (self.classes or 0) > self.first_stage:
            raise ValueError("first stage should not be less than classes")
        return self

    @property
    def on_a_grid(self) -> bool:
        return "som" in self.method


@dataclass(frozen=True)
class Clustering:
    prepared: PreparedParticles
    components: msa.Components
    labels: np.ndarray  # from 0; on a grid, row by row
    class_count: int
    tree: Tree | None

    def classes(self, progress: Progress = silent) -> Classes:
        return make_classes(self.prepared, self.labels, self.class_count, progress=progress)


def analyse(
    particles: Particles, parameters: ClusterParameters, progress: Progress = silent
) -> msa.Components:
    prepared = PreparedParticles(particles, parameters.pixel_size, parameters.diameter)
    workspace = PolarWorkspace(prepared.source, msa.MAX_FREQUENCY)
    return msa.analyse(
        workspace, prepared.psi_deg, prepared.origin_px, parameters.components, progress
    )


def run(
    particles: Particles,
    parameters: ClusterParameters,
    progress: Progress = silent,
    cache: StageCache = NO_CACHE,
) -> Clustering:
    """Group the particles, under the psi and origins that they have."""
    count = parameters.rows * parameters.columns if parameters.on_a_grid else parameters.classes
    prepared = to_classify(particles, parameters, count or 1)
    rng = np.random.default_rng(parameters.seed)
    measure = partial(analyse, particles, parameters, part_of(progress, 0, 0.6))
    components = cache.get("analyse", parameters, measure, _OF_THE_GROUPING)
    features, progress = components.coordinates, part_of(progress, 0.6, 1)
    if parameters.method == "ward":
        tree = _ward(features, parameters.first_stage, rng, progress)
        labels = tree.cut(count or tree.suggested_classes())
        return Clustering(prepared, components, labels, int(labels.max()) + 1, tree)
    codes = _code_vectors(features, parameters, rng, progress)
    return Clustering(prepared, components, nearest_centres(features, codes), len(codes), None)


def _ward(
    features: np.ndarray, first_stage: int | None, rng: np.random.Generator, progress: Progress
) -> Tree:
    # Here, so that the other methods do not wait for numba.
    from napari_spem.algorithms.clustering.ward import ward_linkage

    if first_stage is None and len(features) > _MOST_WARD_LEAVES:
        first_stage = _DEFAULT_FIRST_STAGE
    leaf_of = np.arange(len(features))
    if first_stage and first_stage < len(features):
        centres, labels = cmeans(features, first_stage, rng, starts=1)
        used, leaf_of = np.unique(labels, return_inverse=True)
        features = centres[used]
    return Tree(ward_linkage(features, np.bincount(leaf_of), progress), leaf_of)


def _code_vectors(
    features: np.ndarray, chosen: ClusterParameters, rng: np.random.Generator, progress: Progress
) -> np.ndarray:
    if not chosen.on_a_grid:
        codes = cmeans(features, chosen.classes or 1, rng, starts=10)[0]
        if chosen.method == "cmeans":
            return codes
        return fuzzy_cmeans(features, codes, chosen.fuzziness, progress=progress)
    positions = som.grid_positions(chosen.rows, chosen.columns)
    codes, laplacian = som.flat_map(features, positions), som.grid_laplacian(positions)
    if chosen.method == "som":
        return som.kohonen(features, codes, positions, rng, progress)
    if chosen.method == "kerdensom":
        return som.kerdensom(features, codes, laplacian, rng, progress)
    penalty = chosen.smoothness * len(features) / len(codes) * laplacian
    return fuzzy_cmeans(features, codes, chosen.fuzziness, penalty, progress=progress)


def find_classes(
    particles: Particles,
    parameters: ClusterParameters,
    progress: Progress = silent,
    cache: StageCache = NO_CACHE,
) -> Classes:
    """`run`, and then average each group."""
    clustering = run(particles, parameters, part_of(progress, 0, 0.7), cache)
    return clustering.classes(part_of(progress, 0.7, 1))


STEP = Step(
    "cluster",
    ClusterParameters,
    (PARTICLES,),
    outputs.CLASSES,
    find_classes,
    title="Cluster",
    doing="Clustering",
    heading="Clusters",
    folder="clusters",
    swept_first=("components",),
    suggests={"diameter": suggestions.mask_diameter},
    hands_on={"diameter": "mask_diameter"},
    doc=f"""
    Returns
    -------
    Classes
        The particles with their classes, and each class's average. Their poses are unchanged.
    {SORZANO}
    Examples
    --------
    >>> particles = spem.simulate_particles(count=40, box=32, snr=1)
    >>> len(spem.cluster(particles, diameter=460, method="som", rows=2, columns=2).table)
    4
    """,
)
