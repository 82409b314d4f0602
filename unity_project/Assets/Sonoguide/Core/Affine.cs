namespace Sonoguide.Core
{
    /// <summary>
    /// An affine transform, by its columns. A pose is a rigid one, from the image into the right-handed head frame,
    /// in millimetres: U is image right, V is image down (the beam), N = U x V, and Centre is the image's centre.
    /// </summary>
    public readonly struct Affine
    {
        public static readonly Affine Identity = Rigid(Quat.FromTurn(default), default);

        public readonly Vec3 U, V, N, Centre;

        public Affine(Vec3 u, Vec3 v, Vec3 n, Vec3 centre) => (U, V, N, Centre) = (u, v, n, centre);

        public static Affine Rigid(Quat rotation, Vec3 shift) => new Affine(
            rotation.Rotate(new Vec3(1, 0, 0)),
            rotation.Rotate(new Vec3(0, 1, 0)),
            rotation.Rotate(new Vec3(0, 0, 1)),
            shift);

        public Vec3 Direction(Vec3 vector) => U * vector.X + V * vector.Y + N * vector.Z;

        public Vec3 Point(Vec3 point) => Direction(point) + Centre;

        public static Affine operator *(Affine a, Affine b) =>
            new Affine(a.Direction(b.U), a.Direction(b.V), a.Direction(b.N), a.Point(b.Centre));
    }
}
