"""The matrices and vectors that users bring."""
