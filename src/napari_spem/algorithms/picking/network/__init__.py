"""A small convolutional network, trained on simulations alone, that sees particles and junk."""
