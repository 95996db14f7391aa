"""Assigners: components that create or refine pseudo labels."""
