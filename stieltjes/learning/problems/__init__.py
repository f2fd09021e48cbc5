"""The learning problems, each with its predicted fields and its random draws."""
