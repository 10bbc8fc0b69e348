"""Files to and from the types in `napari_spem.data`."""
