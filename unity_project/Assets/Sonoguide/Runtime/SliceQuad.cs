using System;
using Sonoguide.Core;
using UnityEngine;

namespace Sonoguide.Runtime
{
    /// <summary>A square image in its object's x-z plane. Columns run along x, and rows along z, the beam.</summary>
    sealed class SliceQuad
    {
        public readonly Transform Transform;

        /// <summary>The image's top row is the texture's first, which Unity calls the bottom.</summary>
        public readonly Texture2D Texture;

        public SliceQuad(string name, Transform parent, int side, Shader shader, int renderQueue)
        {
            Texture = new Texture2D(side, side, TextureFormat.RGBA32, false) { wrapMode = TextureWrapMode.Clamp };
            var corners = new[] { new Vector2(0, 0), new Vector2(1, 0), new Vector2(0, 1), new Vector2(1, 1) };
            var quad = new GameObject(name);
            quad.AddComponent<MeshFilter>().sharedMesh = new Mesh
            {
                vertices = Array.ConvertAll(corners, corner => new Vector3(corner.x - 0.5f, 0, corner.y - 0.5f)),
                uv = corners,
                colors = Array.ConvertAll(corners, _ => Color.white),
                triangles = new[] { 0, 2, 1, 1, 2, 3 },
            };
            quad.AddComponent<MeshRenderer>().sharedMaterial =
                new Material(shader) { mainTexture = Texture, renderQueue = renderQueue };
            Transform = quad.transform;
            Transform.SetParent(parent, false);
        }

        public void Show(byte[] image, double widthMm, Converter<byte, Color32> colourOfGrey)
        {
            Transform.localScale = Vector3.one * (float)(widthMm * UnityPose.MetresPerMm);
            Texture.SetPixels32(Array.ConvertAll(image, colourOfGrey));
            Texture.Apply();
        }
    }
}
