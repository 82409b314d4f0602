// Draws each frame as it arrives, then tells the window with a "picture" event.
const SCALE_WIDTH = 44;

export default {
  template: `<div class="image-view" role="img" aria-label="Ultrasound picture"><canvas ref="canvas" /><slot /></div>`,
  mounted() {
    this.received = this.drawn = 0;
    this.observer = new ResizeObserver(() => this.draw());
    this.observer.observe(this.$el);
    this.$emit("ready");
  },
  unmounted() {
    this.observer.disconnect();
  },
  methods: {
    async show(base64, frame) {
      const number = ++this.received;
      const bitmap = new Image(); // quicker than createImageBitmap, whose Blob goes by way of another process
      await new Promise((loaded) => Object.assign(bitmap, { onload: loaded, src: `data:image/jpeg;base64,${base64}` }));
      if (number > this.drawn) {
        Object.assign(this, { bitmap, frame, drawn: number });
        this.draw();
        this.$el.dataset.frames = number;
      }
      window.dispatchEvent(new CustomEvent("picture", { detail: frame.answers }));
    },
    draw() {
      const { canvas } = this.$refs;
      const { bitmap, frame } = this;
      const { clientWidth: width, clientHeight: height } = this.$el;
      if (!canvas || !bitmap || !width) return;
      const [across, down] = [width, height].map((side) => Math.round(side * devicePixelRatio));
      if (canvas.width !== across || canvas.height !== down) Object.assign(canvas, { width: across, height: down });
      const pen = canvas.getContext("2d", { alpha: false });
      pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
      pen.fillStyle = "#000";
      pen.fillRect(0, 0, width, height);
      const zoom = Math.min((width - SCALE_WIDTH) / bitmap.width, (height - 20) / bitmap.height);
      const [x, y] = [(width - SCALE_WIDTH) / 2, height / 2];
      const [w, h] = [bitmap.width * zoom, bitmap.height * zoom];
      pen.drawImage(bitmap, x - w / 2, y - h / 2, w, h);
      if (!frame.mmPerPixel) return;
      const perMm = zoom / frame.mmPerPixel;
      pen.font = "12px Roboto, sans-serif";
      pen.textBaseline = "middle";
      pen.textAlign = "right";
      pen.fillStyle = "#97a6b8";
      for (let mm = Math.max(0, Math.ceil(frame.topMm / 5) * 5); (mm - frame.topMm) * perMm <= h; mm += 5) {
        const row = Math.round(y - h / 2 + (mm - frame.topMm) * perMm);
        pen.fillRect(width - (mm % 10 ? 8 : 12), row, mm % 10 ? 4 : 8, 1);
        if (mm % 10 === 0) pen.fillText(mm ? mm / 10 : "0 cm", width - 16, row);
      }
      pen.strokeStyle = "#38bdd1";
      pen.lineWidth = 1.5;
      pen.setLineDash([6, 5]);
      pen.beginPath();
      for (const [right, below] of frame.outline) pen.lineTo(x + right * perMm, y + below * perMm);
      pen.closePath();
      pen.stroke();
      pen.setLineDash([]);
      this.drawLabels(pen, frame.labels.map(([words, right, below]) => [words, x + right * perMm, y + below * perMm]), x, y, perMm);
    },
    // Names stand in a column on either side, each tied to its place, so that they hide no anatomy.
    drawLabels(pen, labels, middle, level, perMm) {
      pen.font = "13px Roboto, sans-serif";
      pen.lineWidth = 1;
      const centre = labels.reduce((sum, [, x]) => sum + x, 0) / labels.length;
      for (const side of [-1, 1]) {
        const column = labels.filter(([, x]) => (x < centre ? -1 : 1) === side).sort((a, b) => a[2] - b[2]);
        let lowest = -Infinity;
        pen.textAlign = side < 0 ? "right" : "left";
        column.forEach(([words, x, y], index) => {
          const room = middle - pen.measureText(words).width - 10;
          const edge = middle + side * Math.min(46 * perMm, room);
          lowest = Math.max(y + (index - (column.length - 1) / 2) * 14, lowest + 20);
          pen.fillStyle = "#9be7f2";
          pen.strokeStyle = "#9be7f280";
          pen.beginPath();
          pen.moveTo(x, y);
          pen.lineTo(edge, lowest);
          pen.stroke();
          pen.fillRect(x - 2, y - 2, 4, 4);
          pen.fillStyle = "#000000a0";
          pen.fillRect(edge, lowest - 9, side * (pen.measureText(words).width + 8), 18);
          pen.fillStyle = "#9be7f2";
          pen.fillText(words, edge + side * 4, lowest);
        });
      }
    },
  },
};
