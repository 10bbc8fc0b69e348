"""The steps on whole images, gathered."""

from napari_spem.batch.correction import correct_files
from napari_spem.batch.ctf import ctf_files
from napari_spem.batch.denoising import denoise_files

__all__ = ["correct_files", "ctf_files", "denoise_files"]
