// The Unity project's core as an ML-Agents player that needs only .NET. Unity's other arguments are ignored.
using Sonoguide.Player;

const int EditorPort = 5004;
const string Usage = "usage: sonoguide-player [--mlagents-port N]; sonoguide starts it when given --unity PLAYER";

var port = EditorPort;
var flag = Array.IndexOf(args, "--mlagents-port");
var isPortGood = flag < 0 || int.TryParse(args.ElementAtOrDefault(flag + 1), out port) && port is > 0 and < 65536;
if (args.Contains("--help") || !isPortGood)
{
    Console.Error.WriteLine(Usage);
    return args.Contains("--help") ? 0 : 2;
}

var academy = new Academy(port);
var connected = false;
try
{
    connected = await academy.Connect();
    var controls = new TypedControls(academy.Simulator);
    while (connected && await academy.Step())
    {
        if (!controls.Update())
        {
            await academy.Leave();
            break;
        }
    }
}
catch (Exception error) when (error is HttpRequestException or IOException)
{
    // Python stops its server as soon as it has finished, so a failed call is an ordinary end.
}
if (!connected)
    Console.Error.WriteLine($"sonoguide-player: no sonoguide command is waiting for a player on port {port}");
return connected ? 0 : 1;
