"""The gateware that puts a core behind a serial port."""
