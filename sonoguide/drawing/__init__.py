"""Pictures for people: the plane within the head, overlays and animations."""
