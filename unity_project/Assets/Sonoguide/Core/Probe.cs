namespace Sonoguide.Core
{
    /// <summary>The one probe that the scene shows and the agent's sensor sees.</summary>
    public sealed class Probe
    {
        public const int Side = 128;
        public const double MmPerPixel = 0.75;
        public const int ActionCount = 6;

        byte[] image;

        /// <summary>Null until Python has sent a scan.</summary>
        public Scan Scan { get; private set; }

        public Affine Pose { get; private set; } = Affine.Identity;

        /// <summary>
        /// The live slice, top row first. It is a new array after each move, and the same one until then.
        /// </summary>
        public byte[] Image => image ??= Scan?.Volume.Slice(Pose, Side, MmPerPixel) ?? new byte[Side * Side];

        public void Place(Scan scan, Affine pose) => (Scan, Pose, image) = (scan, pose, null);

        public void Place(Affine pose) => Place(Scan, pose);

        /// <summary>
        /// Shift along U, V and N in millimetres, and turn about them by a rotation vector in degrees.
        /// </summary>
        public void Move(float[] action)
        {
            var shiftMm = new Vec3(action[0], action[1], action[2]);
            var turnDeg = new Vec3(action[3], action[4], action[5]);
            if (shiftMm.Length + turnDeg.Length > 0)
                Place(Pose * Affine.Rigid(Quat.FromTurn(turnDeg), shiftMm));
        }
    }
}
