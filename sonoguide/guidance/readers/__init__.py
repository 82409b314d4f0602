"""Frames from files: pictures, video, ultrasound DICOM and Plus sequences."""
