"""The deterministic equivalents, each of which hands the routes a measure."""
