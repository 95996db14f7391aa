"""A package, or the one of this name that sleap-io installs would be imported in its place."""
