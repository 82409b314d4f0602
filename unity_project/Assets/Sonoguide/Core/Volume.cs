using System;
using System.IO;

namespace Sonoguide.Core
{
    /// <summary>Grey voxels (i, j, k), stored with k fastest, and their trilinear slices.</summary>
    public sealed class Volume
    {
        const long MaxVoxels = 800L * 800 * 800;
        const double EdgeVoxels = 1e-9; // rounding must not push a pixel on the volume's face outside it
        const int WeightBits = 12; // a grey value times two weights fills half a word
        const int WeightShift = 32 - WeightBits;
        const ulong FullWeight = 1 << WeightBits;
        const double OneVoxel = 1L << 32; // coordinates are stepped in 32.32 fixed point

        readonly byte[] voxels;
        readonly int count, strideI, strideJ;
        readonly Vec3 last;
        readonly Affine voxelFromHead;
        int filled;

        public Volume(int sizeI, int sizeJ, int sizeK, Affine voxelFromHead)
        {
            if (Math.Min(sizeI, Math.Min(sizeJ, sizeK)) < 2 || (double)sizeI * sizeJ * sizeK > MaxVoxels)
                throw new InvalidDataException($"a volume cannot have {sizeI} x {sizeJ} x {sizeK} voxels");
            (strideJ, strideI, count) = (sizeK, sizeJ * sizeK, sizeI * sizeJ * sizeK);
            // A pixel on a far face reads, with no weight, neighbours beyond it.
            voxels = new byte[count + strideI + strideJ + 1];
            last = new Vec3(sizeI - 1, sizeJ - 1, sizeK - 1);
            this.voxelFromHead = voxelFromHead;
        }

        public bool IsComplete => filled == count;

        /// <summary>Add the next voxels. A volume is larger than one message.</summary>
        public void Append(ReadOnlySpan<byte> part)
        {
            if (part.Length > count - filled)
                throw new InvalidDataException("more voxels came than the volume holds");
            part.CopyTo(voxels.AsSpan(filled));
            filled += part.Length;
        }

        /// <summary>A new square image at a pose.</summary>
        public byte[] Slice(Affine pose, int side, double mmPerPixel)
        {
            var image = new byte[side * side];
            Slice(pose, side, side, mmPerPixel, image);
            return image;
        }

        /// <summary>
        /// Write an image, top row first, over zeros. Pixels beyond the outermost voxel centres stay 0.
        /// </summary>
        public void Slice(Affine pose, int rows, int cols, double mmPerPixel, Span<byte> image)
        {
            var voxelFromImage = voxelFromHead * pose;
            Vec3 right = voxelFromImage.U * mmPerPixel, down = voxelFromImage.V * mmPerPixel;
            var corner = voxelFromImage.Centre - right * ((cols - 1) / 2.0) - down * ((rows - 1) / 2.0);
            for (var row = 0; row < rows; row++)
            {
                var start = corner + down * row;
                double from = 0, to = cols - 1;
                KeepInside(start.X, right.X, last.X, ref from, ref to);
                KeepInside(start.Y, right.Y, last.Y, ref from, ref to);
                KeepInside(start.Z, right.Z, last.Z, ref from, ref to);
                (from, to) = (Math.Ceiling(from), Math.Floor(to));
                if (from <= to) // false for NaN too
                {
                    var inside = image.Slice(row * cols + (int)from, (int)(to - from) + 1);
                    SampleLine(Clamped(start + right * from), Clamped(start + right * to), inside);
                }
            }
        }

        /// <summary>Narrow a range of columns to those whose coordinate on one axis is from 0 to `limit`.</summary>
        static void KeepInside(double start, double step, double limit, ref double from, ref double to)
        {
            var perStep = Math.Abs(step) > 1e-15 ? 1 / step : 1e15;
            double low = (-EdgeVoxels - start) * perStep, high = (limit + EdgeVoxels - start) * perStep;
            from = Math.Max(from, Math.Min(low, high));
            to = Math.Min(to, Math.Max(low, high));
        }

        Vec3 Clamped(Vec3 point) =>
            new Vec3(Clamped(point.X, last.X), Clamped(point.Y, last.Y), Clamped(point.Z, last.Z));

        // Unlike Math.Clamp, this never lets NaN through.
        static double Clamped(double value, double limit) => value > limit ? limit : value > 0 ? value : 0;

        /// <summary>Sample evenly between two points. Both are inside the volume, so no read needs a check.</summary>
        unsafe void SampleLine(Vec3 from, Vec3 to, Span<byte> line)
        {
            const long halfWeight = 1L << (WeightShift - 1); // rounds the weights, and outweighs the steps' drift
            const ulong halfGrey = 1UL << (3 * WeightBits - 1);
            Vec3 start = from * OneVoxel, step = (to - from) * (OneVoxel / Math.Max(1, line.Length - 1));
            long i = (long)start.X + halfWeight, j = (long)start.Y + halfWeight, k = (long)start.Z + halfWeight;
            long stepI = (long)step.X, stepJ = (long)step.Y, stepK = (long)step.Z, nextI = strideI, nextJ = strideJ;
            fixed (byte* origin = voxels, pixels = line)
            {
                for (byte* pixel = pixels, end = pixels + line.Length; pixel < end; pixel++)
                {
                    var cell = origin + (i >> 32) * nextI + (j >> 32) * nextJ + (k >> 32);
                    // Voxels k and k + 1 share a word, so that the blends along i and j serve both at once.
                    var near = Blend(Pair(cell), Pair(cell + nextJ), j);
                    var far = Blend(Pair(cell + nextI), Pair(cell + nextI + nextJ), j);
                    var both = Blend(near, far, i);
                    *pixel = (byte)((Blend((uint)both, both >> 32, k) + halfGrey) >> (3 * WeightBits));
                    i += stepI;
                    j += stepJ;
                    k += stepK;
                }
            }
        }

        static unsafe ulong Pair(byte* voxel) => voxel[0] | (ulong)voxel[1] << 32;

        static ulong Blend(ulong a, ulong b, long coordinate) =>
            a * FullWeight + (b - a) * ((uint)coordinate >> WeightShift);
    }
}
