name: napari-spem
