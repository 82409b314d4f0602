using System;
using System.Collections.Generic;

namespace Sonoguide.Core
{
    /// <summary>A scan that Python has sent: its volume, and its standard and annotated planes.</summary>
    public sealed class Scan
    {
        public readonly int Id;
        public readonly string Name;
        public readonly double HeadSize; // the head's length relative to the reference head
        public readonly Volume Volume;
        public readonly Dictionary<string, Affine> Planes =
            new Dictionary<string, Affine>(StringComparer.OrdinalIgnoreCase);

        public Scan(int id, string name, double headSize, Volume volume) =>
            (Id, Name, HeadSize, Volume) = (id, name, headSize, volume);

        /// <summary>The side of a cube about the head frame's origin that holds the head.</summary>
        public double ExtentMm => 96 * HeadSize;

        /// <summary>Three crossed stacks of planes through that cube. Drawn as glass, they show the volume.</summary>
        public IEnumerable<Affine> Stacks(int layers)
        {
            foreach (var turnDeg in new[] { default, new Vec3(90, 0, 0), new Vec3(0, 90, 0) })
            {
                var rotation = Quat.FromTurn(turnDeg);
                for (var layer = 0; layer < layers; layer++)
                {
                    var heightMm = ((layer + 0.5) / layers - 0.5) * ExtentMm;
                    yield return Affine.Rigid(rotation, rotation.Rotate(new Vec3(0, 0, heightMm)));
                }
            }
        }
    }
}
