using System;
using System.IO;
using System.Text;

namespace Sonoguide.Core
{
    /// <summary>A message's first byte. docs/unity.md lists the fields that follow it.</summary>
    public enum Kind : byte
    {
        // To the player
        Scan = 1, Voxels, Plane, Forget, Slice, Edit, Notice,
        // To Python
        Hello = 128, Images, Save, Fault,
    }

    /// <summary>What the Unity layer and the headless player both tell ML-Agents, and the fields of messages.</summary>
    public static class Messages
    {
        public const int Version = 1;
        public const string BehaviorName = "Probe";
        public const string SensorName = "slice";
        public static readonly Guid ChannelId = new Guid("6f0c1d52-93b7-4c0e-8a55-2d7e41b9a3c8");

        public static byte[] Make(Kind kind, Action<BinaryWriter> writeFields)
        {
            using var stream = new MemoryStream();
            using var writer = new BinaryWriter(stream);
            writer.Write((byte)kind);
            writeFields(writer);
            return stream.ToArray();
        }

        public static string ReadText(this BinaryReader reader) =>
            Encoding.UTF8.GetString(reader.ReadBytes(reader.ReadInt32()));

        public static void WriteText(this BinaryWriter writer, string text)
        {
            var bytes = Encoding.UTF8.GetBytes(text);
            writer.Write(bytes.Length);
            writer.Write(bytes);
        }

        public static Affine ReadAffine(this BinaryReader reader) =>
            new Affine(reader.ReadVec3(), reader.ReadVec3(), reader.ReadVec3(), reader.ReadVec3());

        public static void WriteAffine(this BinaryWriter writer, Affine transform)
        {
            foreach (var column in new[] { transform.U, transform.V, transform.N, transform.Centre })
            {
                writer.Write(column.X);
                writer.Write(column.Y);
                writer.Write(column.Z);
            }
        }

        static Vec3 ReadVec3(this BinaryReader reader) =>
            new Vec3(reader.ReadDouble(), reader.ReadDouble(), reader.ReadDouble());
    }
}
