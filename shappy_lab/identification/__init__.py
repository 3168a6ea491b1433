"""Fitting a motor model to recordings of a real robot whose torso is held still."""
