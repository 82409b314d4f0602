using System.Collections.Generic;
using Sonoguide.Core;
using UnityEngine;

namespace Sonoguide.Runtime
{
    /// <summary>Draws the volume as layers of glass, and the live slice on the plane under the probe.</summary>
    public sealed class ScanView : MonoBehaviour
    {
        const int GlassLayers = 32, GlassSide = 64, GlassQueue = 3000;
        const float GlassOpacity = 0.1f, GlassSeconds = 1;

        public ProbeAgent agent;
        public Transform plane;
        public Shader shader;

        readonly List<SliceQuad> glass = new List<SliceQuad>();
        SliceQuad live;
        Scan shownScan;
        byte[] shownImage;
        float nextGlassTime;

        public Texture LiveTexture => live.Texture;

        void Awake()
        {
            live = new SliceQuad("Live slice", plane, Probe.Side, shader, GlassQueue + 1);
            enabled = !Application.isBatchMode;
        }

        void LateUpdate()
        {
            var probe = agent.Simulator.Probe;
            if (plane.hasChanged && agent.Simulator.IsEditing && shownImage != null)
                probe.Place(plane.GetHeadPose()); // it was dragged in the editor's Scene view
            if (probe.Image != shownImage)
            {
                shownImage = probe.Image;
                live.Show(shownImage, Probe.Side * Probe.MmPerPixel, grey => new Color32(grey, grey, grey, 230));
                plane.SetHeadPose(probe.Pose);
            }
            plane.hasChanged = false;
            // Python may switch between scans at every exchange.
            if (probe.Scan != shownScan && Time.unscaledTime >= nextGlassTime)
            {
                (shownScan, nextGlassTime) = (probe.Scan, Time.unscaledTime + GlassSeconds);
                ShowGlass(shownScan);
            }
        }

        void ShowGlass(Scan scan)
        {
            var layer = 0;
            foreach (var pose in scan.Stacks(GlassLayers))
            {
                if (layer == glass.Count)
                    glass.Add(new SliceQuad("Glass", transform, GlassSide, shader, GlassQueue));
                var image = scan.Volume.Slice(pose, GlassSide, scan.ExtentMm / GlassSide);
                glass[layer].Show(image, scan.ExtentMm, GlassColour);
                glass[layer++].Transform.SetHeadPose(pose);
            }
        }

        /// <summary>Only the opacity varies, so the order in which layers are drawn does not matter.</summary>
        static Color32 GlassColour(byte grey) => new Color32(255, 235, 210, (byte)(GlassOpacity * grey * grey / 255));
    }
}
