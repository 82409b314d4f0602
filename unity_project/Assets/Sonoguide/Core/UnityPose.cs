namespace Sonoguide.Core
{
    /// <summary>
    /// A pose in Unity's left-handed metres. Swapping y and z changes the handedness without mirroring the fetus:
    /// x is its right, y its crown and z its face. A probe's own right is U, its up is N, and its forward is the beam.
    /// </summary>
    public readonly struct UnityPose
    {
        public const double MetresPerMm = 0.001;

        public readonly Vec3 Position;
        public readonly Quat Rotation;

        public UnityPose(Vec3 position, Quat rotation) => (Position, Rotation) = (position, rotation);

        public static UnityPose FromHead(Affine pose) =>
            new UnityPose(Swapped(pose.Centre) * MetresPerMm, Swapped(Quat.FromRotation(pose)));

        public Affine ToHead() => Affine.Rigid(Swapped(Rotation), Swapped(Position) * (1 / MetresPerMm));

        static Vec3 Swapped(Vec3 vector) => new Vec3(vector.X, vector.Z, vector.Y);

        // In the other handedness, the same turn goes the other way about its axis.
        static Quat Swapped(Quat rotation) => new Quat(Swapped(rotation.Axis) * -1, rotation.W);
    }
}
