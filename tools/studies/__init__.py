"""Long computations, cut into cells and stored as they finish so that they can be resumed."""
