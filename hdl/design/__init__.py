"""A core behind a bus, with the stimulus that tests it; its export and its measurement."""
