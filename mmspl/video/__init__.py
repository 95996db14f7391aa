"""Video decoding, clip sampling, and the motion and network features of a video."""
