"""Frames as they happen: from a capture device, a file played in real time, or an OpenIGTLink server."""
