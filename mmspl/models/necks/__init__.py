"""Modules between the input features and the heads."""
