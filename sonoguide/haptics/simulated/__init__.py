"""A device with a hand on it, which speaks the real devices' bytes."""
