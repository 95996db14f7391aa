"""Pure array functions. Those with sequential loops are compiled by numba."""
