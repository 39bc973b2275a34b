"""Verilog text: converting a component, the header of an export, and the templates."""
