using System;
using System.Collections.Generic;
using System.IO;
using System.Threading.Tasks;

namespace Sonoguide.Core
{
    /// <summary>
    /// All that a player does: it keeps the scans that Python sends, slices them, and returns chosen planes.
    /// </summary>
    public sealed class Simulator
    {
        const int MaxImageSide = 8192;
        const int SmallestParallelPixels = 1 << 17; // less work than this is done before another thread wakes

        public readonly Probe Probe = new Probe();

        readonly Dictionary<int, Scan> scans = new Dictionary<int, Scan>();
        readonly Action<byte[]> send;

        /// <param name="send">Queues a message for the next exchange with Python.</param>
        public Simulator(Action<byte[]> send)
        {
            this.send = send;
            send(Messages.Make(Kind.Hello, writer => writer.Write(Messages.Version)));
        }

        /// <summary>Whether the user holds the probe. Otherwise it follows the first pose of each batch.</summary>
        public bool IsEditing { get; private set; }

        /// <summary>Python's latest words for the user, such as whether a plane was saved.</summary>
        public string Notice { get; private set; } = "";

        /// <summary>Ask Python to store the probe's pose in the scan's sidecar.</summary>
        public void SavePlane(string name)
        {
            if (!IsEditing)
                return;
            send(Messages.Make(Kind.Save, writer =>
            {
                writer.Write(Probe.Scan.Id);
                writer.WriteText(name);
                writer.WriteAffine(Probe.Pose);
            }));
        }

        /// <summary>Act on a message. A failure goes back to Python, since ML-Agents would only log it.</summary>
        public void Receive(byte[] message)
        {
            try
            {
                Obey(message);
            }
            catch (Exception error)
            {
                send(Messages.Make(Kind.Fault, writer => writer.WriteText(error.GetBaseException().Message)));
            }
        }

        void Obey(byte[] message)
        {
            using var reader = new BinaryReader(new MemoryStream(message));
            var kind = (Kind)reader.ReadByte();
            switch (kind)
            {
                case Kind.Scan:
                    var scan = new Scan(
                        reader.ReadInt32(),
                        reader.ReadText(),
                        reader.ReadDouble(),
                        new Volume(reader.ReadInt32(), reader.ReadInt32(), reader.ReadInt32(), reader.ReadAffine()));
                    scans[scan.Id] = scan;
                    break;
                case Kind.Voxels:
                    ReadScan(reader).Volume.Append(message.AsSpan((int)reader.BaseStream.Position));
                    break;
                case Kind.Plane:
                    ReadScan(reader).Planes[reader.ReadText()] = reader.ReadAffine();
                    break;
                case Kind.Forget:
                    scans.Remove(reader.ReadInt32());
                    break;
                case Kind.Slice:
                    SendSlices(reader);
                    break;
                case Kind.Edit:
                    Probe.Place(ReadWholeScan(reader), reader.ReadAffine());
                    IsEditing = true;
                    break;
                case Kind.Notice:
                    Notice = reader.ReadText();
                    break;
                default:
                    throw new InvalidDataException($"message {kind} is unknown");
            }
        }

        Scan ReadScan(BinaryReader reader) => scans.TryGetValue(reader.ReadInt32(), out var scan)
            ? scan
            : throw new InvalidDataException("that scan was never sent");

        Scan ReadWholeScan(BinaryReader reader)
        {
            var scan = ReadScan(reader);
            return scan.Volume.IsComplete ? scan : throw new InvalidDataException($"only part of {scan.Name} has come");
        }

        void SendSlices(BinaryReader reader)
        {
            var scan = ReadWholeScan(reader);
            int rows = reader.ReadInt32(), cols = reader.ReadInt32(), count = reader.ReadInt32();
            var mmPerPixel = reader.ReadDouble();
            if (Math.Min(count, Math.Min(rows, cols)) < 1 || (double)count * rows * cols > MaxImageSide * MaxImageSide)
                throw new InvalidDataException($"a batch cannot have {count} images of {rows} x {cols}");
            var poses = new List<Affine>();
            while (poses.Count < count)
                poses.Add(reader.ReadAffine());

            var pixels = rows * cols;
            var reply = new byte[1 + count * pixels];
            reply[0] = (byte)Kind.Images;
            var threads = reply.Length < SmallestParallelPixels ? 1 : Environment.ProcessorCount;
            Parallel.For(0, count, new ParallelOptions { MaxDegreeOfParallelism = threads }, n =>
                scan.Volume.Slice(poses[n], rows, cols, mmPerPixel, reply.AsSpan(1 + n * pixels, pixels)));
            send(reply);

            Probe.Place(scan, poses[0]);
            IsEditing = false;
        }
    }
}
