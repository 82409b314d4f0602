"""Force guidance: the force law, the servo loop and serial drivers."""
