using Sonoguide.Core;
using Unity.MLAgents.Sensors;

namespace Sonoguide.Runtime
{
    /// <summary>Gives the agent the live slice. It is made on the CPU, so it works under -nographics.</summary>
    public sealed class SliceSensorComponent : SensorComponent
    {
        public override ISensor[] CreateSensors() =>
            new ISensor[] { new SliceSensor(GetComponent<ProbeAgent>().Simulator.Probe) };

        sealed class SliceSensor : ISensor
        {
            readonly Probe probe;

            public SliceSensor(Probe probe) => this.probe = probe;

            public string GetName() => Messages.SensorName;

            public ObservationSpec GetObservationSpec() => ObservationSpec.Visual(1, Probe.Side, Probe.Side);

            public CompressionSpec GetCompressionSpec() => new CompressionSpec(SensorCompressionType.PNG);

            public byte[] GetCompressedObservation() => Png.Encode(probe.Image, Probe.Side);

            public int Write(ObservationWriter writer)
            {
                var image = probe.Image;
                for (var pixel = 0; pixel < image.Length; pixel++)
                    writer[0, pixel / Probe.Side, pixel % Probe.Side] = image[pixel] / 255f;
                return image.Length;
            }

            public void Update() { }

            public void Reset() { }
        }
    }
}
