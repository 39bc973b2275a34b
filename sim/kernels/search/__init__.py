"""The kernels of the rules that search: annealing, SBPI, exhaustive search and Adam."""
