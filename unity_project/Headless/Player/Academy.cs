using System.Runtime.InteropServices;
using Sonoguide.Core;

namespace Sonoguide.Player;

/// <summary>
/// What the ML-Agents package does in Unity: the handshake, then one exchange a step.
/// Numbers are the fields of the messages in mlagents_envs.communicator_objects.
/// </summary>
sealed class Academy
{
    const int Ok = 200, Stopping = 400, QuitCommand = 2, PngCompression = 1;
    const string Behavior = Messages.BehaviorName + "?team=0";

    public readonly Simulator Simulator;

    readonly GrpcClient python;
    readonly List<byte[]> outgoing = new();
    bool hasDescribedBehavior;

    public Academy(int port)
    {
        python = new GrpcClient(port);
        Simulator = new Simulator(message =>
            outgoing.AddRange([Messages.ChannelId.ToByteArray(), BitConverter.GetBytes(message.Length), message]));
    }

    /// <summary>Introduce the player, and wait for the first reset. False if Python will not go on.</summary>
    public async Task<bool> Connect()
    {
        var initialization = new Proto()
            .Add(1, "Sonoguide headless player")
            .Add(2, "1.5.0") // communication_version
            .Add(7, "3.0.0") // package_version
            .Add(8, new Proto().Add(1, 1)); // capabilities.baseRLCapabilities
        return await Exchange(new Proto().Add(2, initialization)) && await Exchange(new Proto());
    }

    /// <summary>Send the observation and queued messages, and obey the reply. False once Python has finished.</summary>
    public Task<bool> Step()
    {
        var observation = new Proto()
            .Add(1, 1).Add(1, Probe.Side).Add(1, Probe.Side) // shape
            .Add(2, PngCompression)
            .Add(3, Png.Encode(Simulator.Probe.Image, Probe.Side))
            .Add(8, Messages.SensorName);
        var agents = new Proto().Add(1, new Proto().Add(13, observation));
        var output = new Proto().Add(1, new Proto() // rl_output
            .Add(2, new Proto().Add(1, Behavior).Add(2, agents)) // agentInfos
            .Add(3, outgoing.ToArray())); // side_channel
        outgoing.Clear();
        if (!hasDescribedBehavior)
        {
            var brain = new Proto().Add(7, Behavior).Add(8, 1).Add(9, new Proto().Add(1, Probe.ActionCount));
            output.Add(2, new Proto().Add(5, brain)); // rl_initialization_output.brain_parameters
            hasDescribedBehavior = true;
        }
        return Exchange(output);
    }

    /// <summary>Leave as the editor does when Play is stopped.</summary>
    public Task Leave() => python.Call(Message(Stopping, new Proto()));

    static Proto Message(int status, Proto output) => new Proto().Add(1, new Proto().Add(1, status)).Add(2, output);

    async Task<bool> Exchange(Proto output)
    {
        var reply = await python.Call(Message(Ok, output));
        var input = Proto.Find(reply, 3, 1); // unity_input.rl_input
        if (Proto.FindNumber(reply, 1, 1) != Ok || Proto.FindNumber(input, 4) == QuitCommand)
            return false;
        ReceiveSideChannels(Proto.Find(input, 5));
        var action = Proto.Find(input, 1, 2, 1, 6); // agent_actions[Behavior].value[0].continuous_actions
        if (action.Count > 0)
            Simulator.Probe.Move(MemoryMarshal.Cast<byte, float>(action.AsSpan()).ToArray());
        return true;
    }

    void ReceiveSideChannels(ArraySegment<byte> records)
    {
        using var reader = Proto.Reader(records);
        while (reader.BaseStream.Position < records.Count)
        {
            var channel = new Guid(reader.ReadBytes(16));
            var message = reader.ReadBytes(reader.ReadInt32());
            if (channel == Messages.ChannelId)
                Simulator.Receive(message);
        }
    }
}
