"""The usual stack that sonoguide is timed against: vtkImageReslice and ResNet-18."""

import numpy as np
import torch
import vtk
from vtk.util import numpy_support

from sonoguide.pose_model.resnet import ResNet18


class VtkSlicer:
    """The same slices as `scan.slice`, one at a time."""

    def __init__(self, scan, size=128, mm_per_pixel=0.75, threads=1):
        self.scan, self.size = scan, size
        volume = vtk.vtkImageData()
        volume.SetDimensions(scan.voxels.shape)
        volume.GetPointData().SetScalars(numpy_support.numpy_to_vtk(scan.voxels.ravel(order="F"), deep=True))
        self.axes = vtk.vtkMatrix4x4()
        self.reslice = reslice = vtk.vtkImageReslice()
        reslice.SetInputData(volume)
        reslice.SetResliceAxes(self.axes)
        reslice.SetInterpolationModeToLinear()
        reslice.SetEnableSMP(False)
        reslice.SetNumberOfThreads(threads)
        reslice.SetOutputSpacing(mm_per_pixel, mm_per_pixel, 1)
        reslice.SetOutputOrigin(*[-mm_per_pixel * (size - 1) / 2] * 2, 0)
        reslice.SetOutputExtent(0, size - 1, 0, size - 1, 0, 0)

    def __call__(self, pose):
        self.axes.DeepCopy((self.scan.voxel_from_head @ pose).ravel())
        self.reslice.Update()
        pixels = numpy_support.vtk_to_numpy(self.reslice.GetOutput().GetPointData().GetScalars())
        return pixels.reshape(self.size, self.size).copy()


class ResNetLocator:
    """One grey image through ResNet-18, as PyTorch runs it by default."""

    def __init__(self):
        self.network = ResNet18().eval()

    @torch.inference_mode()
    def __call__(self, image):
        return self.network(torch.from_numpy(image.astype(np.float32) / 255)[None, None]).numpy()
