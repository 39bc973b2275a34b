"""Co-simulation: the same vectors through the model and the hardware, compared bit by bit."""
