"""Ordinary grids, each with another particle, crowding, junk and imaging: the network's lessons."""
