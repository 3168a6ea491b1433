"""Exporting trained policies, and the interface to the controllers that run them on robots."""
