"""Models, their layers and encoders, and the layout of the observations that they read."""
