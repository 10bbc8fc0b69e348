"""Between 3D maps and their 2D projections."""
