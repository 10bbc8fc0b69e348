"""Finding and outlining particles. Points are (x, y), and angles run from +x towards +y."""
