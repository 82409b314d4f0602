using System.Collections.Concurrent;
using Sonoguide.Core;

namespace Sonoguide.Player;

/// <summary>The scene's controls as lines on standard input, so that they can be tried without Unity.</summary>
sealed class TypedControls
{
    const string Help =
        "move U V N ABOUT_U ABOUT_V ABOUT_N (mm, degrees) | place X Y Z QX QY QZ QW (as a Unity transform) | " +
        "go PLANE | save PLANE | where | stop";

    readonly ConcurrentQueue<string> lines = new();
    readonly Simulator simulator;
    string notice;

    public TypedControls(Simulator simulator)
    {
        this.simulator = simulator;
        new Thread(() =>
        {
            while (Console.ReadLine() is { } line)
                lines.Enqueue(line);
        }) { IsBackground = true }.Start();
    }

    /// <summary>Obey one waiting line, if the user holds the probe. False on `stop`.</summary>
    public bool Update()
    {
        if (!simulator.IsEditing)
            return true;
        if (notice != simulator.Notice)
            Console.WriteLine("player: " + ((notice = simulator.Notice) == "" ? Help : notice));
        if (!lines.TryDequeue(out var line))
            return true;
        var probe = simulator.Probe;
        var (verb, rest) = line.Trim().Split(' ', 2) is [var first, var second] ? (first, second) : (line.Trim(), "");
        var numbers = rest.Split(' ', StringSplitOptions.RemoveEmptyEntries)
            .Select(word => float.TryParse(word, out var number) ? number : float.NaN)
            .ToArray();
        switch (verb, numbers.All(float.IsFinite) ? numbers : [])
        {
            case ("move", { Length: Probe.ActionCount }):
                probe.Move(numbers);
                break;
            case ("place", [var x, var y, var z, var qx, var qy, var qz, var qw]) when (qx, qy, qz, qw) != (0, 0, 0, 0):
                probe.Place(new UnityPose(new Vec3(x, y, z), new Quat(new Vec3(qx, qy, qz), qw)).ToHead());
                break;
            case ("go", _) when probe.Scan.Planes.TryGetValue(rest, out var plane):
                probe.Place(plane);
                break;
            case ("save", _):
                simulator.SavePlane(rest);
                break;
            case ("where", _):
                var pose = UnityPose.FromHead(probe.Pose);
                Vec3 at = pose.Position, axis = pose.Rotation.Axis;
                Console.WriteLine($"at {at.X} {at.Y} {at.Z} {axis.X} {axis.Y} {axis.Z} {pose.Rotation.W}");
                break;
            case ("stop", _):
                return false;
            default:
                Console.WriteLine("player: " + Help);
                break;
        }
        return true;
    }
}
