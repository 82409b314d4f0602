using Sonoguide.Core;
using UnityEngine;

namespace Sonoguide.Runtime
{
    /// <summary>Copies numbers between a transform and a UnityPose, which does the change of handedness.</summary>
    static class TransformPoses
    {
        public static void SetHeadPose(this Transform transform, Affine pose)
        {
            var unity = UnityPose.FromHead(pose);
            Vec3 at = unity.Position, axis = unity.Rotation.Axis;
            transform.localPosition = new Vector3((float)at.X, (float)at.Y, (float)at.Z);
            transform.localRotation =
                new Quaternion((float)axis.X, (float)axis.Y, (float)axis.Z, (float)unity.Rotation.W);
        }

        public static Affine GetHeadPose(this Transform transform)
        {
            var at = transform.localPosition;
            var turn = transform.localRotation;
            var rotation = new Quat(new Vec3(turn.x, turn.y, turn.z), turn.w);
            return new UnityPose(new Vec3(at.x, at.y, at.z), rotation).ToHead();
        }
    }
}
