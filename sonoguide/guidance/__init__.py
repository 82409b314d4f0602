"""The loop from a frame to words and force, and the sources of real frames."""
