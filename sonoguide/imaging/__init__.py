"""From a scan to images: sources, the probe, ultrasound effects, pose ranges and data sets."""
