"""Readers and writers of users' files. Importing them does not import torch."""
