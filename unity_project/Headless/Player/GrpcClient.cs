using System.Buffers.Binary;
using System.Net;

namespace Sonoguide.Player;

/// <summary>The one gRPC call of ML-Agents, over cleartext HTTP/2 to loopback.</summary>
sealed class GrpcClient(int port)
{
    const int FrameHeaderBytes = 5; // not compressed, then the length

    readonly Uri address = new($"http://127.0.0.1:{port}/communicator_objects.UnityToExternalProto/Exchange");
    readonly HttpClient client =
        new(new SocketsHttpHandler { UseProxy = false, InitialHttp2StreamWindowSize = 4 << 20 })
        {
            Timeout = Timeout.InfiniteTimeSpan, // Python answers when it next wants something
        };

    /// <summary>Python's reply, which is empty if it refused the call.</summary>
    public async Task<ArraySegment<byte>> Call(Proto message)
    {
        var frame = GC.AllocateUninitializedArray<byte>(FrameHeaderBytes + message.Length);
        frame[0] = 0;
        BinaryPrimitives.WriteInt32BigEndian(frame.AsSpan(1), message.Length);
        var at = FrameHeaderBytes;
        foreach (var part in message.Parts)
        {
            part.CopyTo(frame, at);
            at += part.Length;
        }
        using var request = new HttpRequestMessage(HttpMethod.Post, address)
        {
            Version = HttpVersion.Version20,
            VersionPolicy = HttpVersionPolicy.RequestVersionExact,
            Headers = { { "te", "trailers" } },
            Content = new ByteArrayContent(frame) { Headers = { ContentType = new("application/grpc") } },
        };
        using var response = await client.SendAsync(request);
        ArraySegment<byte> reply = await response.Content.ReadAsByteArrayAsync();
        return reply[Math.Min(FrameHeaderBytes, reply.Count)..];
    }
}
