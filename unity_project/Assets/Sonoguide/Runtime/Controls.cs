using System.Linq;
using Sonoguide.Core;
using Unity.MLAgents;
using UnityEngine;

namespace Sonoguide.Runtime
{
    /// <summary>
    /// The panel with the live slice, the keys that move the plane, and the mouse that turns the view.
    /// </summary>
    public sealed class Controls : MonoBehaviour
    {
        const float PanelWidth = 320, UnitsPerSecond = 10, FineShare = 0.2f, OrbitDegPerPixel = 0.3f;
        const string Unconnected = "Start `sonoguide unity SCAN --unity editor` first, then press Play.";
        const string Help =
            "A D, W S: slide in the image.  Q E: through it.\nI K, J L: tilt.  U O: turn.\n" +
            "Left Shift: slowly.  Right-drag: look round.";

        // In the order of an action: along U, V and N, then about them.
        static readonly (KeyCode Less, KeyCode More)[] Keys =
        {
            (KeyCode.A, KeyCode.D), (KeyCode.W, KeyCode.S), (KeyCode.Q, KeyCode.E),
            (KeyCode.I, KeyCode.K), (KeyCode.J, KeyCode.L), (KeyCode.U, KeyCode.O),
        };

        public ProbeAgent agent;
        public ScanView view;
        public Transform eye;

        string planeName = "tv";

        void Update()
        {
            var isTyping = GUIUtility.keyboardControl != 0;
            if (!agent.Simulator.IsEditing || isTyping)
                return;
            var amount = UnitsPerSecond * Time.deltaTime * (Input.GetKey(KeyCode.LeftShift) ? FineShare : 1);
            float Push(KeyCode key) => Input.GetKey(key) ? amount : 0;
            agent.Simulator.Probe.Move(Keys.Select(pair => Push(pair.More) - Push(pair.Less)).ToArray());
        }

        void OnGUI()
        {
            var input = Event.current;
            if (input.type == EventType.MouseDown)
                GUIUtility.keyboardControl = 0; // a click gives the keys back to the probe, unless it is on the name
            if (input.type == EventType.MouseDrag && input.button == 1)
            {
                eye.RotateAround(Vector3.zero, Vector3.up, input.delta.x * OrbitDegPerPixel);
                eye.RotateAround(Vector3.zero, eye.right, input.delta.y * OrbitDegPerPixel);
            }
            var firstRowOnTop = new Rect(0, 1, 1, -1);
            var place = new Rect(10, 10, PanelWidth, PanelWidth);
            GUI.DrawTextureWithTexCoords(place, view.LiveTexture, firstRowOnTop, false);
            GUILayout.BeginArea(new Rect(10, PanelWidth + 20, PanelWidth, Screen.height));
            DrawPanel(agent.Simulator);
            GUILayout.EndArea();
        }

        void DrawPanel(Simulator simulator)
        {
            var plain = new GUIStyle(GUI.skin.label) { richText = false };
            var isConnected = Academy.IsInitialized && Academy.Instance.IsCommunicatorOn;
            GUILayout.Label(isConnected ? simulator.Probe.Scan?.Name ?? "" : Unconnected, plain);
            if (!simulator.IsEditing)
                return;
            var planes = simulator.Probe.Scan.Planes;
            var names = planes.Keys.ToArray();
            var chosen = GUILayout.SelectionGrid(-1, names, 4, new GUIStyle(GUI.skin.button) { richText = false });
            if (chosen >= 0)
                simulator.Probe.Place(planes[planeName = names[chosen]]);
            planeName = GUILayout.TextField(planeName);
            var isKnown = planes.ContainsKey(planeName.Trim());
            if (GUILayout.Button(isKnown ? "Replace that plane with this one" : "Save this as a new plane"))
                simulator.SavePlane(planeName);
            GUILayout.Label(simulator.Notice, plain);
            GUILayout.Label(Help, plain);
        }
    }
}
