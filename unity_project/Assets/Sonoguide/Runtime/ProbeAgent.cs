using System;
using System.Linq;
using Sonoguide.Core;
using Unity.MLAgents;
using Unity.MLAgents.Actuators;
using Unity.MLAgents.SideChannels;
using UnityEngine;

namespace Sonoguide.Runtime
{
    /// <summary>
    /// The scene's one agent. Its action moves the probe, and each of its steps is an exchange with Python.
    /// </summary>
    public sealed class ProbeAgent : Agent
    {
        const double FrameSeconds = 1.0 / 30;

        readonly SimulatorChannel channel = new SimulatorChannel();

        public Simulator Simulator => channel.Simulator;

        public override void Initialize()
        {
            SideChannelManager.RegisterSideChannel(channel);
            Academy.Instance.AutomaticSteppingEnabled = false; // it would allow 50 exchanges a second
            // A player that Python started must not outlive it, even if they never met.
            if (!Academy.Instance.IsCommunicatorOn && Environment.GetCommandLineArgs().Contains("--mlagents-port"))
                Application.Quit(1);
        }

        public override void OnActionReceived(ActionBuffers actions) =>
            Simulator.Probe.Move(actions.ContinuousActions.ToArray());

        protected override void OnDisable()
        {
            base.OnDisable();
            SideChannelManager.UnregisterSideChannel(channel);
        }

        /// <summary>Serve Python for a frame's time, or for one exchange while the user holds the probe.</summary>
        void Update()
        {
            if (!Academy.IsInitialized || !Academy.Instance.IsCommunicatorOn)
                return;
            var until = Time.realtimeSinceStartupAsDouble + FrameSeconds;
            do
            {
                RequestDecision();
                Academy.Instance.EnvironmentStep();
            }
            while (!Simulator.IsEditing && Academy.IsInitialized && Time.realtimeSinceStartupAsDouble < until);
        }
    }
}
