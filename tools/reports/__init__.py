"""Results as people read them: text, plots and CSV."""
