"""Pictures and plots of results, which the viewer, sweeps and reports share."""
