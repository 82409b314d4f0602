// The 3D view, on the three.js that NiceGUI ships. Units are millimetres. Unlike ui.scene it draws only on change.
import { OrbitControls, THREE } from "nicegui-scene";

const COLOURS = { pose: 0x38bdd1, target: 0x4ade80, guess: 0xe879f9, arrow: 0xfbbf24 };
const IN_SOFTWARE = drawsInSoftware(); // then the view is plainer and slower, to leave the processor to the picture
const FRAME_MS = IN_SOFTWARE ? 100 : 15;

function drawsInSoftware() {
  const gl = new OffscreenCanvas(1, 1).getContext("webgl2");
  const card = gl?.getParameter(gl.getExtension("WEBGL_debug_renderer_info")?.UNMASKED_RENDERER_WEBGL ?? gl.RENDERER);
  gl?.getExtension("WEBGL_lose_context")?.loseContext();
  return /swiftshader|llvmpipe|software|basic render/i.test(card);
}

const vector = (...xyz) => new THREE.Vector3(...xyz);
const group = (...children) => new THREE.Group().add(...children);
const solid = (geometry, color, more) => new THREE.Mesh(geometry, new THREE.MeshLambertMaterial({ color, ...more }));
const seeThrough = (opacity) => ({ transparent: true, opacity, depthWrite: false });
const ellipsoid = (radii, centre) => new THREE.SphereGeometry(1, 24, 16).scale(...radii).translate(...centre);

function place(object, columns) {
  object.visible = Boolean(columns);
  object.matrixAutoUpdate = false;
  if (columns) object.matrix.fromArray(columns);
}

function sheet(points, color, opacity) {
  const look = { color, side: THREE.DoubleSide, forceSinglePass: true, ...seeThrough(opacity) };
  return group(
    new THREE.Mesh(new THREE.ShapeGeometry(new THREE.Shape(points)), new THREE.MeshBasicMaterial(look)),
    new THREE.LineLoop(new THREE.BufferGeometry().setFromPoints(points), new THREE.LineBasicMaterial({ color })),
  );
}

function rectangle(color) {
  const corners = [[-50, -38], [50, -38], [50, 38], [-50, 38]];
  return sheet(corners.map((xy) => new THREE.Vector2(...xy)), color, 0.3);
}

// A head of size 1, with enough of a face, a neck and a cerebellum to tell its front from its back.
function head({ centre, radii }) {
  const skin = 0xe9d3bd;
  const pair = (make) => [make(-1), make(1)];
  return group(
    solid(ellipsoid(radii, centre), skin),
    solid(ellipsoid([19, 19, 22], [0, 19, -17]), skin),
    solid(ellipsoid([3.5, 5, 5.5], [0, 38, -18]), skin),
    solid(ellipsoid([6, 2, 1.2], [0, 34.5, -27]), 0xa9746a),
    solid(new THREE.CylinderGeometry(13, 15, 26, 16).rotateX(Math.PI / 2).translate(0, -4, -33), skin),
    ...pair((side) => solid(ellipsoid([4, 2, 1.6], [side * 9.5, 34.8, -10.5]), 0x4b3b35)),
    ...pair((side) => solid(ellipsoid([2, 4, 6.5], [side * 24, 0, -13]), 0xdcbba2)),
  );
}

function belly(grid) {
  const [rows, cols] = [grid.length, grid[0].length];
  const surface = new THREE.PlaneGeometry(1, 1, cols - 1, rows - 1);
  surface.attributes.position.array.set(grid.flat(2));
  surface.computeVertexNormals();
  const lines = [...grid.filter((_, row) => row % 3 === 0), ...grid[0].map((_, col) => grid.map((row) => row[col])).filter((_, col) => col % 3 === 0)];
  const ends = lines.flatMap((line) => line.slice(1).flatMap((point, i) => [vector(...line[i]), vector(...point)]));
  const look = { color: 0xd9a58b, side: THREE.DoubleSide, forceSinglePass: true, ...seeThrough(0.2) };
  return group(
    solid(surface, look.color, look),
    new THREE.LineSegments(new THREE.BufferGeometry().setFromPoints(ends), new THREE.LineBasicMaterial({ color: look.color, ...seeThrough(0.22) })),
  );
}

// The probe and its sector, with the origin at the middle of the face, x along the face and y down the beam.
function probe({ radius, halfAngle, depth }) {
  const half = THREE.MathUtils.degToRad(halfAngle);
  const arc = (r) => new THREE.EllipseCurve(0, -radius, r, r, Math.PI / 2 - half, Math.PI / 2 + half).getPoints(16);
  const face = arc(radius);
  const body = new THREE.Shape(face);
  body.quadraticCurveTo(face.at(-1).x, -24, -13, -34).lineTo(-10, -72).lineTo(10, -72).lineTo(13, -34);
  body.quadraticCurveTo(face[0].x, -24, face[0].x, face[0].y);
  const shape = { depth: 9, bevelThickness: 3, bevelSize: 2.5, bevelOffset: -2.5, bevelSegments: 2, curveSegments: 5 };
  return group(
    solid(new THREE.ExtrudeGeometry(body, shape).translate(0, 0, -4.5), 0xf1f5f9),
    solid(new THREE.CylinderGeometry(4.5, 2.5, 18, 10).translate(0, -80, 0), 0x94a3b8),
    solid(ellipsoid([3, 3, 8.5], [-19, -15, 0]), COLOURS.pose), // the marker, on the side of the picture's left
    sheet([...face, ...arc(radius + depth).reverse()], COLOURS.pose, 0.28),
  );
}

// In the probe's frame, for axes in the order of a hand motion. Rock and fan point where the beam should swing.
function arrow(axis, sign) {
  const swing = (t) => [Math.sin(0.75 * t) * 52, Math.cos(0.75 * t) * 52 - 22];
  const path = [
    (t) => vector(sign * (33 + 36 * t), -14, 0),
    (t) => vector(42, -36 + sign * (32 * t - 16), 0),
    (t) => vector(0, -14, sign * (11 + 56 * t)),
    (t) => vector(0, swing(t)[1] - 12, sign * swing(t)[0] * 1.3),
    (t) => vector(sign * 28 * Math.sin(4.2 * t + 1), -48, 28 * Math.cos(4.2 * t + 1)),
    (t) => vector(-sign * swing(t)[0] * 1.3, swing(t)[1] - 12, 0),
  ][axis];
  const curve = new THREE.CatmullRomCurve3(Array.from({ length: 12 }, (_, i) => path(i / 11)));
  const look = { emissive: 0x7a5500, transparent: true, depthTest: axis === 4 };
  const tip = solid(new THREE.ConeGeometry(7, 24, 12), COLOURS.arrow, look);
  tip.position.copy(path(1));
  tip.quaternion.setFromUnitVectors(vector(0, 1, 0), curve.getTangent(1));
  const made = group(solid(new THREE.TubeGeometry(curve, 20, 2.4, 8), COLOURS.arrow, look), tip);
  made.renderOrder = 1;
  return made;
}

export default {
  template: `<div class="head-view" role="img" aria-label="3D view"><canvas ref="canvas" /><slot />
    <div v-if="failed" class="corner">This browser cannot show the 3D view: WebGL is off.</div></div>`,
  props: { skull: Object, stage: Object },
  data: () => ({ failed: false }),
  mounted() {
    try {
      this.renderer = new THREE.WebGLRenderer({ canvas: this.$refs.canvas, antialias: !IN_SOFTWARE });
    } catch {
      this.failed = true;
      return;
    }
    this.renderer.setClearColor(0x101720);
    this.camera = new THREE.PerspectiveCamera(30, 1, 10, 3000);
    this.camera.up.set(0, 0, 1);
    this.camera.position.set(...(this.stage?.eye ?? [-240, 162, 110]));
    const lamp = new THREE.DirectionalLight(0xffffff, 1.9);
    lamp.position.set(-150, 250, 100);
    this.camera.add(lamp);
    this.head = head(this.skull);
    this.probe = this.stage ? probe(this.stage) : new THREE.Group();
    this.arrows = {};
    this.planes = {
      pose: this.stage ? group(this.probe) : group(this.probe, rectangle(COLOURS.pose)),
      target: rectangle(COLOURS.target),
      guess: rectangle(COLOURS.guess),
    };
    this.parts = { head: group(this.head), ...this.planes };
    Object.values(this.parts).forEach((part) => place(part, null));
    this.scene = new THREE.Scene().add(this.camera, new THREE.AmbientLight(0xffffff, 1.1), ...Object.values(this.parts));
    if (this.stage) this.scene.add(belly(this.stage.skin));
    this.controls = new OrbitControls(this.camera, this.$refs.canvas);
    Object.assign(this.controls, { enablePan: false, minDistance: 130, maxDistance: 1000 });
    this.controls.target.set(...(this.stage?.focus ?? [0, 0, -6]));
    this.controls.update();
    this.controls.saveState();
    this.controls.addEventListener("change", () => this.redrawSoon());
    this.$refs.canvas.addEventListener("dblclick", () => this.controls.reset());
    this.observer = new ResizeObserver(() => this.resize());
    this.observer.observe(this.$el);
    this.$emit("ready");
  },
  unmounted() {
    clearTimeout(this.pending);
    this.observer?.disconnect();
    this.controls?.dispose();
    this.renderer?.dispose();
    this.renderer?.forceContextLoss();
  },
  methods: {
    show(shown) {
      if (!this.scene) return;
      for (const [name, part] of Object.entries(this.parts)) place(part, shown[name]);
      this.head.scale.setScalar(shown.size);
      this.probe.position.y = -shown.face;
      if (shown.motion && !this.arrows[shown.motion]) this.probe.add((this.arrows[shown.motion] = arrow(...shown.motion)));
      for (const [motion, made] of Object.entries(this.arrows)) made.visible = motion === String(shown.motion);
      this.redrawSoon();
    },
    resize() {
      const { clientWidth: width, clientHeight: height } = this.$el;
      if (!width || !height) return;
      this.renderer.setPixelRatio(Math.min(devicePixelRatio, IN_SOFTWARE ? 1 : 2));
      this.renderer.setSize(width, height, false);
      this.camera.aspect = width / height;
      this.camera.zoom = Math.min(1, this.camera.aspect);
      this.camera.updateProjectionMatrix();
      this.redrawSoon();
    },
    redrawSoon() {
      this.pending ??= setTimeout(() => {
        this.pending = undefined;
        this.drawnAt = performance.now();
        this.renderer.render(this.scene, this.camera);
      }, (this.drawnAt ?? -Infinity) + FRAME_MS - performance.now());
    },
  },
};
