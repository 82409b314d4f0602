using UnityEditor;
using UnityEditor.Build;
using UnityEditor.Build.Reporting;

namespace Sonoguide.Editor
{
    public static class PlayerBuilder
    {
        /// <summary>
        /// Build for the active target into Builds/unity. In batch mode, a failure ends the editor with status 1.
        /// </summary>
        [MenuItem("Sonoguide/Build Player")]
        public static void Build()
        {
            SceneMaker.Open();
            var target = EditorUserBuildSettings.activeBuildTarget;
            var suffix = target switch
            {
                BuildTarget.StandaloneLinux64 => ".x86_64",
                BuildTarget.StandaloneWindows64 => ".exe",
                BuildTarget.StandaloneOSX => ".app",
                _ => throw new BuildFailedException($"ML-Agents needs a 64-bit desktop target, not {target}"),
            };
            var report = BuildPipeline.BuildPlayer(new BuildPlayerOptions
            {
                scenes = new[] { SceneMaker.ScenePath },
                locationPathName = "Builds/unity/Sonoguide" + suffix,
                target = target,
            });
            if (report.summary.result != BuildResult.Succeeded)
                throw new BuildFailedException($"The build ended as {report.summary.result}");
        }
    }
}
