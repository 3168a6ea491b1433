"""Tasks for Shappy, a blind Pupper v3."""
