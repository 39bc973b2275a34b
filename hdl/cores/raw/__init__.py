"""The stage before a core that takes raw columns, and encodes them itself."""
