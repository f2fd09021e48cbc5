"""The calls that integrate against a law."""
