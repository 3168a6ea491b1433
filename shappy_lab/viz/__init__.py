"""Pictures of the simulation."""
