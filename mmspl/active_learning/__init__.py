"""Self-training and uncertainty sampling for videos that are only partly annotated."""
