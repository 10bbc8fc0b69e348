name: napari-spem
display_name: Single-particle EM
schema_version: 0.2.1
visibility: public
categories: [Annotation, Image Processing, IO, Segmentation, Simulation]
contributions:
  commands:
    - id: napari-spem.read
      title: Open micrographs, maps, picks, particles and runs
      python_name: napari_spem.plugin.readers:get_reader
    - id: napari-spem.write_picks
      title: Save picks
      python_name: napari_spem.plugin.picks.files:write_layers
    - id: napari-spem.workflow
      title: From micrographs to a map
      python_name: napari_spem.plugin.workflow.dock:WorkflowWidget
    - id: napari-spem.pick
      title: Pick particles
      python_name: napari_spem.plugin.widgets.pick:PickWidget
    - id: napari-spem.segment
      title: Outline picks
      python_name: napari_spem.plugin.widgets.segment:SegmentWidget
    - id: napari-spem.train
      title: Teach the picker
      python_name: napari_spem.plugin.widgets.train:TrainWidget
    - id: napari-spem.place
      title: Import picks
      python_name: napari_spem.plugin.widgets.place:PlaceWidget
    - id: napari-spem.score
      title: Score picks
      python_name: napari_spem.plugin.widgets.score:ScoreWidget
    - id: napari-spem.simulate
      title: Simulate
      python_name: napari_spem.plugin.widgets.simulate:SimulateWidget
    - id: napari-spem.write_image
      title: Save an image as MRC
      python_name: napari_spem.plugin.writers:write_image_layer
    - id: napari-spem.denoise
      title: Denoise
      python_name: napari_spem.plugin.widgets.denoise:DenoiseWidget
    - id: napari-spem.ctf
      title: Estimate CTF
      python_name: napari_spem.plugin.widgets.ctf:CtfWidget
    - id: napari-spem.correct
      title: Correct CTF
      python_name: napari_spem.plugin.widgets.correct:CorrectWidget
    - id: napari-spem.extract
      title: Extract particles
      python_name: napari_spem.plugin.widgets.extract:ExtractWidget
    - id: napari-spem.gallery
      title: Particle gallery
      python_name: napari_spem.plugin.widgets.gallery:Gallery
    - id: napari-spem.align2d
      title: Align in 2D
      python_name: napari_spem.plugin.widgets.classify2d:Align2dWidget
    - id: napari-spem.classify2d
      title: Classify in 2D
      python_name: napari_spem.plugin.widgets.classify2d:Classify2dWidget
    - id: napari-spem.cluster
      title: Cluster aligned particles
      python_name: napari_spem.plugin.widgets.cluster:ClusterWidget
    - id: napari-spem.initial_model
      title: Find a first map
      python_name: napari_spem.plugin.widgets.map_steps:InitialModelWidget
    - id: napari-spem.refine
      title: Refine in 3D
      python_name: napari_spem.plugin.widgets.map_steps:RefineWidget
    - id: napari-spem.assign
      title: Assign poses
      python_name: napari_spem.plugin.widgets.map_steps:AssignWidget
    - id: napari-spem.reconstruct
      title: Reconstruct
      python_name: napari_spem.plugin.widgets.map_steps:ReconstructWidget
    - id: napari-spem.postprocess
      title: Sharpen a map
      python_name: napari_spem.plugin.widgets.map_steps:PostprocessWidget
    - id: napari-spem.compare
      title: Compare maps
      python_name: napari_spem.plugin.widgets.compare:CompareWidget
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
      accepts_directories: true
      filename_patterns:
        ["*.mrc", "*.mrcs", "*.map", "*.mrc.gz", "*.mrcs.gz", "*.map.gz",
         "*.mrc.bz2", "*.mrcs.bz2", "*.map.bz2", "*.MRC", "*.tif", "*.tiff", "*.png", "*.jpg",
         "*.jpeg", "*.spi", "*.stk", "*.vol", "*.xmp", "*.dm3", "*.dm4",
         "*.star", "*.box", "*.cbox", "*.pos", "*.coord", "*.coords", "*.txt", "*.tsv", "*.csv",
         "*.cs", "*.toml"]
  writers:
    - command: napari-spem.write_picks
      display_name: Picks for RELION, EMAN, Topaz or a spreadsheet
      layer_types: [points, "shapes?"]
      filename_extensions: [.star, .box, .txt, .csv]
    - command: napari-spem.write_image
      display_name: MRC
      layer_types: [image]
      filename_extensions: [.mrc, .mrcs, .map]
  widgets:
    - {command: napari-spem.workflow, display_name: Workflow}
    - {command: napari-spem.denoise, display_name: Denoise}
    - {command: napari-spem.ctf, display_name: Estimate CTF}
    - {command: napari-spem.correct, display_name: Correct CTF}
    - {command: napari-spem.pick, display_name: Pick particles}
    - {command: napari-spem.segment, display_name: Outline picks}
    - {command: napari-spem.train, display_name: Teach the picker}
    - {command: napari-spem.place, display_name: Import picks}
    - {command: napari-spem.score, display_name: Score picks}
    - {command: napari-spem.extract, display_name: Extract particles}
    - {command: napari-spem.gallery, display_name: Particle gallery}
    - {command: napari-spem.align2d, display_name: Align in 2D}
    - {command: napari-spem.classify2d, display_name: Classify in 2D}
    - {command: napari-spem.cluster, display_name: Cluster aligned particles}
    - {command: napari-spem.initial_model, display_name: Find a first map}
    - {command: napari-spem.refine, display_name: Refine in 3D}
    - {command: napari-spem.assign, display_name: Assign poses}
    - {command: napari-spem.reconstruct, display_name: Reconstruct}
    - {command: napari-spem.postprocess, display_name: Sharpen a map}
    - {command: napari-spem.compare, display_name: Compare maps}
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
    napari/layers/filter:
      - command: napari-spem.denoise
      - command: napari-spem.correct
    napari/layers/measure:
      - command: napari-spem.ctf
      - command: napari-spem.score
    napari/file/new_layer:
      - command: napari-spem.simulate
