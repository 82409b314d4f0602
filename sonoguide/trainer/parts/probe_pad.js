// Gathers keys, buttons, drags and the wheel into hand motions: slide along, press, slide across, fan, rotate, rock.
const [ALONG, , ACROSS, FAN, ROTATE, ROCK] = [0, 1, 2, 3, 4, 5];
const TAP = 0.5; // millimetres or degrees, as are the next three
const BIG_TAP = 2.5;
const TOP_SPEED = 14; // a second, reached gradually so that a short hold stays fine
const PER_PIXEL = 0.12;
const HOLD_MS = 150;
const RAMP_MS = 900;
const UNANSWERED_MS = 500;

export default {
  template: `
    <div class="probe-pad" :class="{ idle }">
      <div v-for="(keys, title) in groups" class="group" :style="{ '--keys': keys.length }">
        <span class="muted">{{ title }}</span>
        <div>
          <button v-for="key in keys" tabindex="-1" :aria-label="key.words" :title="key.words"
            :class="{ held: key.code in held, advised: key.words === advised }" @contextmenu.prevent @mousedown.prevent
            @pointerdown.prevent="press(key, $event)" @pointerup="release(key.code)" @pointerleave="release(key.code)"
          ><kbd>{{ key.cap }}</kbd>{{ key.text }}</button>
        </div>
      </div>
      <span class="muted mouse">Tap for a small step, or hold. On the picture: drag to slide,
        Shift-drag to rock and fan, scroll to rotate.</span>
    </div>`,
  props: { groups: Object, shortcuts: Array, advised: String, idle: Boolean },
  emits: ["move", "shortcut"],
  data: () => ({ held: {} }),
  mounted() {
    this.hand = Array(6).fill(0);
    this.number = 0;
    this.listening = new AbortController();
    const on = (type, handler) => window.addEventListener(type, handler, { signal: this.listening.signal, passive: false });
    const onPicture = (type, handler) => on(type, (event) => event.target.closest?.(".steerable") && handler(event));
    on("keydown", this.keyDown);
    on("keyup", (event) => this.release(event.code));
    on("blur", () => (this.held = {}));
    on("picture", (event) => event.detail === this.number && this.answered());
    // A control that was clicked gives the keys back. One that was reached with Tab keeps them.
    on("pointerup", () => setTimeout(() => document.activeElement?.matches(".workstation :not(input)") && document.activeElement.blur()));
    onPicture("contextmenu", (event) => event.preventDefault());
    onPicture("pointerdown", (event) => {
      event.target.setPointerCapture(event.pointerId);
      this.dragged = event;
    });
    onPicture("pointermove", this.drag);
    onPicture("wheel", (event) => {
      event.preventDefault();
      this.add({ [ROTATE]: Math.max(-1.5, Math.min(1.5, event.deltaY * (event.deltaMode ? 1 : 0.02))) });
    });
  },
  unmounted() {
    this.listening.abort();
    cancelAnimationFrame(this.holding);
    clearTimeout(this.waiting);
  },
  methods: {
    keyDown(event) {
      if (event.ctrlKey || event.metaKey || event.altKey) return;
      if (event.target.matches("input, textarea") || (event.target.tabIndex >= 0 && !event.code.startsWith("Key"))) return;
      // Letters go by what is printed on the key, unless the layout has no Latin letters.
      const code = /^[a-z]$/i.test(event.key) ? `Key${event.key.toUpperCase()}` : event.code.replace("Numpad", "");
      const key = Object.values(this.groups).flat().find((each) => each.code === code);
      if (!key && !this.shortcuts.includes(code)) return;
      event.preventDefault();
      if (event.repeat) return;
      if (key) return this.press(key, event);
      this.send();
      this.$emit("shortcut", code);
    },
    press(key, event) {
      this.held[key.code] = { ...key, physical: event.code ?? key.code, since: performance.now() };
      this.add({ [key.axis]: key.sign * (event.shiftKey ? BIG_TAP : TAP) });
      this.holding ??= requestAnimationFrame((now) => this.hold(now, now));
    },
    release(physical) {
      for (const key of Object.values(this.held)) if (key.physical === physical) delete this.held[key.code];
    },
    hold(before, now) {
      const keys = Object.values(this.held);
      this.holding = keys.length ? requestAnimationFrame((next) => this.hold(now, next)) : undefined;
      const amounts = {};
      for (const { axis, sign, since } of keys) {
        if (now - since < HOLD_MS) continue;
        const speed = TOP_SPEED * Math.min(0.25 + (now - since - HOLD_MS) / RAMP_MS, 1);
        amounts[axis] = (amounts[axis] ?? 0) + (sign * speed * Math.min(now - before, 100)) / 1000;
      }
      this.add(amounts);
    },
    drag(event) {
      if (!event.target.hasPointerCapture(event.pointerId) || event.pointerId !== this.dragged?.pointerId) return;
      const right = (event.clientX - this.dragged.clientX) * PER_PIXEL;
      const up = (this.dragged.clientY - event.clientY) * PER_PIXEL;
      this.dragged = event;
      this.add(event.shiftKey || event.buttons & 2 ? { [ROCK]: -right, [FAN]: up } : { [ALONG]: right, [ACROSS]: up });
    },
    add(amounts) {
      if (this.idle) return;
      for (const [axis, amount] of Object.entries(amounts)) this.hand[axis] += amount;
      if (!this.waiting) this.send();
    },
    answered() {
      this.waiting = clearTimeout(this.waiting);
      this.send();
    },
    send() {
      if (!this.hand.some(Boolean)) return;
      this.$emit("move", { hand: this.hand, number: ++this.number });
      this.hand = Array(6).fill(0);
      clearTimeout(this.waiting);
      this.waiting = setTimeout(this.answered, UNANSWERED_MS);
    },
  },
};
