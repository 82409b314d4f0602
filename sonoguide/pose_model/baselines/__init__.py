"""The two published pose models that ours is compared with."""
