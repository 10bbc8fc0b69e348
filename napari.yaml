name: napari-spem
display_name: Single-particle EM
schema_version: 0.2.1
visibility: public
categories: [Annotation, Image Processing, IO, Segmentation, Simulation]
contributions:
  commands:
    - id: napari-spem.read
      title: Open MRC images and STAR picks
      python_name: napari_spem.plugin.readers:get_reader
    - id: napari-spem.write_picks
      title: Save picks for RELION
      python_name: napari_spem.plugin.picks.files:write_layers
    - id: napari-spem.pick
      title: Pick particles
      python_name: napari_spem.plugin.widgets.pick:PickWidget
    - id: napari-spem.segment
      title: Outline picks
      python_name: napari_spem.plugin.widgets.segment:SegmentWidget
    - id: napari-spem.score
      title: Score picks
      python_name: napari_spem.plugin.widgets.score:ScoreWidget
    - id: napari-spem.simulate
      title: Simulate
      python_name: napari_spem.plugin.widgets.simulate:SimulateWidget
    - id: napari-spem.klh_micrograph
      title: Simulate a KLH micrograph
      python_name: napari_spem.plugin.samples:klh_micrograph
    - id: napari-spem.asymmetric_micrograph
      title: Simulate a micrograph of an asymmetric particle
      python_name: napari_spem.plugin.samples:asymmetric_micrograph
    - id: napari-spem.klh_particles
      title: Simulate KLH particles
      python_name: napari_spem.plugin.samples:klh_particles
    - id: napari-spem.klh_map
      title: Build the KLH phantom
      python_name: napari_spem.plugin.samples:klh_map
  readers:
    - command: napari-spem.read
      accepts_directories: false
      filename_patterns:
        ["*.mrc", "*.mrcs", "*.map", "*.mrc.gz", "*.mrcs.gz", "*.map.gz",
         "*.mrc.bz2", "*.mrcs.bz2", "*.map.bz2", "*.star"]
  writers:
    - command: napari-spem.write_picks
      display_name: RELION picks
      layer_types: [points, "shapes?"]
      filename_extensions: [.star]
  widgets:
    - {command: napari-spem.pick, display_name: Pick particles}
    - {command: napari-spem.segment, display_name: Outline picks}
    - {command: napari-spem.score, display_name: Score picks}
    - {command: napari-spem.simulate, display_name: Simulate}
  sample_data:
    - {command: napari-spem.klh_micrograph, key: klh_micrograph, display_name: KLH micrograph (simulated)}
    - {command: napari-spem.asymmetric_micrograph, key: asymmetric_micrograph, display_name: Asymmetric particle micrograph (simulated)}
    - {command: napari-spem.klh_particles, key: klh_particles, display_name: KLH particles (simulated)}
    - {command: napari-spem.klh_map, key: klh_map, display_name: KLH map (phantom)}
  menus:
    napari/layers/annotate:
      - command: napari-spem.pick
    napari/layers/segment:
      - command: napari-spem.segment
    napari/layers/measure:
      - command: napari-spem.score
    napari/file/new_layer:
      - command: napari-spem.simulate
