using System;

namespace Sonoguide.Core
{
    /// <summary>A rotation, as a unit quaternion.</summary>
    public readonly struct Quat
    {
        public readonly Vec3 Axis;
        public readonly double W;

        /// <summary>Normalises, so that a rotation rounded to single precision is rigid again.</summary>
        public Quat(Vec3 axis, double w)
        {
            var length = Math.Sqrt(axis.Dot(axis) + w * w);
            (Axis, W) = (axis * (1 / length), w / length);
        }

        /// <summary>From a rotation vector, whose length is the angle in degrees.</summary>
        public static Quat FromTurn(Vec3 turnDeg)
        {
            var half = turnDeg.Length * Math.PI / 360;
            return new Quat(half == 0 ? default : turnDeg * (Math.Sin(half) / turnDeg.Length), Math.Cos(half));
        }

        /// <summary>From a rigid transform, by whichever of the four formulas is the best conditioned.</summary>
        public static Quat FromRotation(Affine rigid)
        {
            Vec3 u = rigid.U, v = rigid.V, n = rigid.N;
            if (u.X + v.Y + n.Z > 0)
                return new Quat(new Vec3(v.Z - n.Y, n.X - u.Z, u.Y - v.X), 1 + u.X + v.Y + n.Z);
            if (u.X >= v.Y && u.X >= n.Z)
                return new Quat(new Vec3(1 + u.X - v.Y - n.Z, u.Y + v.X, n.X + u.Z), v.Z - n.Y);
            if (v.Y >= n.Z)
                return new Quat(new Vec3(u.Y + v.X, 1 - u.X + v.Y - n.Z, v.Z + n.Y), n.X - u.Z);
            return new Quat(new Vec3(n.X + u.Z, v.Z + n.Y, 1 - u.X - v.Y + n.Z), u.Y - v.X);
        }

        public Vec3 Rotate(Vec3 point) => point + Axis.Cross(Axis.Cross(point) + point * W) * 2;
    }
}
