using System;
using System.Buffers.Binary;
using System.IO;
using System.IO.Compression;
using System.Linq;
using System.Text;

namespace Sonoguide.Core
{
    /// <summary>
    /// The sensor's observation. It is RGB, which ML-Agents needs even for one channel, and uncompressed.
    /// </summary>
    public static class Png
    {
        static readonly byte[] Signature = { 137, 80, 78, 71, 13, 10, 26, 10 };
        static readonly uint[] CrcOfByte = Enumerable.Range(0, 256)
            .Select(value => (uint)value)
            .Select(value => Enumerable.Range(0, 8).Aggregate(value, (crc, _) => (crc >> 1) ^ (crc & 1) * 0xEDB88320))
            .ToArray();

        public static byte[] Encode(byte[] grey, int side)
        {
            var lines = new byte[side * (1 + 3 * side)];
            for (int row = 0, at = 0; row < side; row++)
            {
                at++; // filter 0: none
                foreach (var value in grey.AsSpan(row * side, side))
                    lines[at++] = lines[at++] = lines[at++] = value;
            }
            using var png = new MemoryStream(lines.Length + 128);
            png.Write(Signature);
            WriteChunk(png, "IHDR", () =>
            {
                WriteNumber(png, (uint)side);
                WriteNumber(png, (uint)side);
                png.Write(new byte[] { 8, 2, 0, 0, 0 }); // 8-bit RGB, not interlaced
            });
            WriteChunk(png, "IDAT", () =>
            {
                png.Write(new byte[] { 0x78, 0x01 }); // zlib's header; Unity's .NET has no ZLibStream
                using (var deflate = new DeflateStream(png, CompressionLevel.NoCompression, leaveOpen: true))
                    deflate.Write(lines, 0, lines.Length);
                WriteNumber(png, Adler(lines));
            });
            WriteChunk(png, "IEND", () => { });
            return png.ToArray();
        }

        static void WriteChunk(MemoryStream png, string type, Action writeData)
        {
            var start = (int)png.Length;
            WriteNumber(png, 0);
            png.Write(Encoding.ASCII.GetBytes(type));
            writeData();
            var chunk = png.GetBuffer().AsSpan(start, (int)png.Length - start);
            BinaryPrimitives.WriteInt32BigEndian(chunk, chunk.Length - 8);
            var crc = uint.MaxValue;
            foreach (var value in chunk.Slice(4))
                crc = CrcOfByte[(byte)(crc ^ value)] ^ (crc >> 8);
            WriteNumber(png, ~crc);
        }

        static uint Adler(byte[] data)
        {
            ulong sum = 1, sumOfSums = 0;
            foreach (var value in data)
                sumOfSums += sum += value;
            return (uint)(sumOfSums % 65521 << 16 | sum % 65521);
        }

        static void WriteNumber(Stream stream, uint number)
        {
            Span<byte> bytes = stackalloc byte[4];
            BinaryPrimitives.WriteUInt32BigEndian(bytes, number);
            stream.Write(bytes);
        }
    }
}
