"""Training a pose network on images made as they are needed."""
