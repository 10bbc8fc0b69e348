"""The public names. A step's function is generated from its declaration."""

from napari_spem.api.functions import *
from napari_spem.api.tools import info
from napari_spem.data import Micrograph, Particles, PickerModel, Picks, Stack, Volume
from napari_spem.errors import InputError
from napari_spem.io.images import read_image, write_image
from napari_spem.io.particles import read_particles, write_particles
from napari_spem.io.picks import read_picks, write_picks
from napari_spem.kinds.models import read_model, write_model
from napari_spem.results import Classes, InitialModel, Reconstruction, SharpenedMap
