"""All computation: arrays in, arrays or small dataclasses out. No files, Qt or napari."""
