using System.Text;

namespace Sonoguide.Player;

/// <summary>
/// A protocol buffer being written. It keeps its parts, so that nesting never copies a batch of images.
/// </summary>
sealed class Proto
{
    const int Varint = 0, Fixed64 = 1, Delimited = 2, Fixed32 = 5;

    public readonly List<byte[]> Parts = new();

    public int Length => Parts.Sum(part => part.Length);

    public Proto Add(int field, int value) => AddVarint(field << 3 | Varint).AddVarint(value);

    public Proto Add(int field, string text) => Add(field, Encoding.UTF8.GetBytes(text));

    public Proto Add(int field, Proto message) => Add(field, message.Parts.ToArray());

    public Proto Add(int field, params byte[][] content)
    {
        AddVarint(field << 3 | Delimited).AddVarint(content.Sum(part => part.Length)).Parts.AddRange(content);
        return this;
    }

    Proto AddVarint(int value)
    {
        using var stream = new MemoryStream();
        new BinaryWriter(stream).Write7BitEncodedInt(value);
        Parts.Add(stream.ToArray());
        return this;
    }

    /// <summary>
    /// The bytes of the value at a path of field numbers, taking the first at each level; empty if absent.
    /// </summary>
    public static ArraySegment<byte> Find(ArraySegment<byte> message, params int[] path) =>
        path.Aggregate(message, Field);

    public static int FindNumber(ArraySegment<byte> message, params int[] path) =>
        Find(message, path) is { Count: > 0 } value ? Reader(value).Read7BitEncodedInt() : 0;

    public static BinaryReader Reader(ArraySegment<byte> bytes) =>
        new(new MemoryStream(bytes.Array, bytes.Offset, bytes.Count));

    static ArraySegment<byte> Field(ArraySegment<byte> message, int field)
    {
        using var reader = Reader(message);
        var stream = reader.BaseStream;
        while (stream.Position < message.Count)
        {
            var tag = reader.Read7BitEncodedInt();
            var length = (tag & 7) switch
            {
                Varint => message.AsSpan((int)stream.Position).IndexOfAnyInRange((byte)0, (byte)127) + 1,
                Fixed64 => 8,
                Delimited => reader.Read7BitEncodedInt(),
                Fixed32 => 4,
                _ => throw new InvalidDataException("the reply is not a protocol buffer"),
            };
            if (tag >> 3 == field)
                return message.Slice((int)stream.Position, length);
            stream.Position += length;
        }
        return ArraySegment<byte>.Empty;
    }
}
