"""3D scans: reading, slicing, the phantom and the public scans."""
