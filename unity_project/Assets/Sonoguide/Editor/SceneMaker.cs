using Sonoguide.Core;
using Sonoguide.Runtime;
using Unity.MLAgents.Actuators;
using Unity.MLAgents.Policies;
using UnityEditor;
using UnityEditor.SceneManagement;
using UnityEngine;

namespace Sonoguide.Editor
{
    /// <summary>Makes the scene. Its origin is the head frame's, and its unit is the metre.</summary>
    public static class SceneMaker
    {
        public const string ScenePath = "Assets/Sonoguide.unity";

        /// <summary>
        /// Open the scene, making it first unless it is there, so that a user's changes to it are kept.
        /// </summary>
        [MenuItem("Sonoguide/Open Scene")]
        public static void Open()
        {
            if (!Application.isBatchMode && !EditorSceneManager.SaveCurrentModifiedScenesIfUserWantsTo())
                return;
            if (System.IO.File.Exists(ScenePath))
                EditorSceneManager.OpenScene(ScenePath);
            else
                Make();
        }

        static void Make()
        {
            PlayerSettings.productName = "Sonoguide";
            PlayerSettings.runInBackground = true; // or it stops answering Python when it loses the focus
            PlayerSettings.fullScreenMode = FullScreenMode.Windowed;
            PlayerSettings.resizableWindow = true;

            var scene = EditorSceneManager.NewScene(NewSceneSetup.DefaultGameObjects, NewSceneMode.Single);
            var agent = MakeAgent();
            var view = new GameObject("Volume").AddComponent<ScanView>();
            view.agent = agent;
            view.plane = MakePlaneAndProbe();
            view.shader = Shader.Find("Sprites/Default"); // unlit, two-sided and transparent
            var controls = new GameObject("Controls").AddComponent<Controls>();
            controls.agent = agent;
            controls.view = view;
            controls.eye = PlaceCamera();
            EditorSceneManager.SaveScene(scene, ScenePath);
        }

        static ProbeAgent MakeAgent()
        {
            var agent = new GameObject("Agent");
            var behavior = agent.AddComponent<BehaviorParameters>();
            behavior.BehaviorName = Messages.BehaviorName;
            behavior.BrainParameters.VectorObservationSize = 0;
            behavior.BrainParameters.ActionSpec = ActionSpec.MakeContinuous(Probe.ActionCount);
            agent.AddComponent<SliceSensorComponent>();
            return agent.AddComponent<ProbeAgent>();
        }

        static Transform MakePlaneAndProbe()
        {
            const float imageTop = (float)(-Probe.Side * Probe.MmPerPixel * UnityPose.MetresPerMm / 2);
            var plane = new GameObject("Plane").transform;
            AddBlock(plane, "Probe", new Vector3(0, 0, imageTop - 0.01f), new Vector3(0.06f, 0.016f, 0.02f));
            AddBlock(plane, "Handle", new Vector3(0, 0, imageTop - 0.05f), new Vector3(0.025f, 0.02f, 0.06f));
            AddBlock(plane, "Mark at image left", new Vector3(-0.031f, 0, imageTop - 0.01f), Vector3.one * 0.006f);
            return plane;
        }

        static void AddBlock(Transform parent, string name, Vector3 position, Vector3 size)
        {
            var block = GameObject.CreatePrimitive(PrimitiveType.Cube).transform;
            block.name = name;
            block.SetParent(parent, false);
            block.localPosition = position;
            block.localScale = size;
        }

        static Transform PlaceCamera()
        {
            var camera = Camera.main;
            camera.clearFlags = CameraClearFlags.SolidColor;
            camera.backgroundColor = new Color(0.06f, 0.07f, 0.09f);
            camera.nearClipPlane = 0.01f;
            camera.farClipPlane = 10;
            camera.transform.position = new Vector3(-0.06f, 0.14f, 0.16f);
            camera.transform.LookAt(Vector3.zero);
            return camera.transform;
        }
    }
}
