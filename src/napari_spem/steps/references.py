"""The papers that the public functions cite, as numpydoc sections."""

SORZANO = """
    References
    ----------
    .. [1] C. O. S. Sorzano et al., "Optimization problems in electron microscopy of single
           particles", Annals of Operations Research 148, 133-165 (2006).
"""
CARRASCO = """
    References
    ----------
    .. [1] M. Carrasco, P. Toledo and N. D. Tischler, "Macromolecule particle picking and
           segmentation of a KLH database by unsupervised cryo-EM image processing",
           Biomolecules 9, 809 (2019).
"""
