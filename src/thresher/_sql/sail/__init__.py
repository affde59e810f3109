"""Sail, its connection, and the changes to the client that lead its DataFrames back to the engine."""
