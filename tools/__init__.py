"""The command line, plots and benchmarks."""
