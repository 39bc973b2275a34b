"""What every kernel is built from: compilation, its cache, vectors and threads."""
