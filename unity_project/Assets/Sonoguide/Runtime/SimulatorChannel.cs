using Sonoguide.Core;
using Unity.MLAgents.SideChannels;

namespace Sonoguide.Runtime
{
    /// <summary>Carries the simulator's messages to and from Python.</summary>
    public sealed class SimulatorChannel : SideChannel
    {
        public readonly Simulator Simulator;

        public SimulatorChannel()
        {
            ChannelId = Messages.ChannelId;
            Simulator = new Simulator(Send);
        }

        protected override void OnMessageReceived(IncomingMessage message) => Simulator.Receive(message.GetRawBytes());

        void Send(byte[] bytes)
        {
            using var message = new OutgoingMessage();
            message.SetRawBytes(bytes);
            QueueMessageToSend(message);
        }
    }
}
