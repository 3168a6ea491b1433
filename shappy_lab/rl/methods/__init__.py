"""The published methods. Each file holds one's config, its encoder and its losses."""
