// A chart on two canvases: everything on the lower, and what the reader has chosen on the upper,
// so that choosing one trial of a thousand draws only that one.

const REACH = 36; // pixels from the pointer

// Draws in a chart's own coordinates.
class Pen {
  constructor(canvas, width, height) {
    const ratio = window.devicePixelRatio;
    [canvas.width, canvas.height] = [Math.round(width * ratio), Math.round(height * ratio)];
    this.context = canvas.getContext("2d");
    this.context.scale(ratio, ratio);
    this.style = getComputedStyle(document.body);
    this.colours = new Map();
    having(this.context, { lineJoin: "round", font: `11px ${this.style.fontFamily}` });
  }

  begin({ colour, alpha = 1, width = 1, dashed = false }) {
    if (!this.colours.has(colour))
      this.colours.set(colour, this.style.getPropertyValue(`--${colour}`));
    const ink = this.colours.get(colour);
    having(this.context, {
      strokeStyle: ink,
      fillStyle: ink,
      globalAlpha: alpha,
      lineWidth: width,
    });
    this.context.setLineDash(dashed ? [4, 4] : []);
    this.context.beginPath();
    return this.context;
  }

  line({ xs, ys }, look) {
    if (xs.length === 1) return this.dot(xs[0], ys[0], { ...look, radius: 2.5 });
    const context = this.begin(look);
    xs.forEach((x, i) => context.lineTo(this.x(x), this.y(ys[i])));
    context.stroke();
  }

  band({ xs, lows, highs }, look) {
    const context = this.begin(look);
    xs.forEach((x, i) => context.lineTo(this.x(x), this.y(highs[i])));
    for (let i = xs.length; i-- > 0; ) context.lineTo(this.x(xs[i]), this.y(lows[i]));
    context.fill();
  }

  dot(x, y, look) {
    const context = this.begin({ ...look, dashed: false });
    context.arc(this.x(x), this.y(y), look.radius, 0, 2 * Math.PI);
    if (look.hollow) context.stroke();
    else context.fill();
  }

  cross(x, y) {
    const context = this.begin({ colour: "bad", width: 1.8 });
    for (const side of [-4, 4]) {
      context.moveTo(this.x(x) - 4, this.y(y) - side);
      context.lineTo(this.x(x) + 4, this.y(y) + side);
    }
    context.stroke();
  }

  // Cut to `room` pixels.
  label(text, left, top, textAlign, room = Infinity) {
    const context = having(this.begin({ colour: "soft" }), { textAlign, textBaseline: "middle" });
    let most = Math.min(text.length, 80);
    while (most > 2 && context.measureText(shorten(text, most)).width > room) most--;
    context.fillText(shorten(text, most), left, top);
  }

  axes(chart, width, height) {
    const bottom = height - (chart.x.title ? 36 : 20);
    this.y = makeScale(
      chart.y,
      ...(chart.y.descends ? [6, bottom] : [bottom, 6]),
      height > 250 ? 42 : 32,
    );
    const measure = (text) => this.context.measureText(text).width;
    const widths = this.y.ticks.map(([, text]) => measure(text));
    const left = Math.min(Math.max(30, ...widths), 100) + 10;
    const nameRoom = (names) => Math.min(extent([names.map(measure)])[1] + 8, 120);
    this.x = makeScale(chart.x, left, width - 14, width > 600 ? 85 : 62, nameRoom);
    for (const [value, text] of this.y.ticks) {
      const top = Math.round(this.y(value));
      if (!chart.y.descends)
        this.begin({ colour: "rule" }).fillRect(left, top, width - 14 - left, 1);
      this.label(text, left - 8, top + 1, "right", left - 8);
    }
    const room = chart.x.names ? nameRoom(chart.x.names) : Infinity;
    for (const [value, text] of this.x.ticks) {
      const half = Math.min(measure(text), room) / 2;
      this.begin({ colour: "rule", alpha: 0.55 }).fillRect(
        Math.round(this.x(value)),
        6,
        1,
        bottom - 3,
      );
      this.label(text, Math.min(this.x(value), width - half), bottom + 13, "center", room);
    }
    if (chart.x.title) this.label(chart.x.title, (left + width) / 2, height - 7, "center");
  }
}

// A chart has the axes `x` and `y`, `paint(pen)`, perhaps `accent(pen)`, and `targets`: what can be
// pointed at, each with `xs`, `ys`, a `colour`, `tell(index)` for lines of text, and perhaps `trial`.
class Plot {
  constructor(experiment, height, label, chart = null) {
    this.chart = chart;
    this.canvases = [make("canvas"), make("canvas")];
    this.marker = having(make("div.marker"), { hidden: true });
    this.tip = having(make("div.tip"), { hidden: true });
    this.element = having(make("div.plot", this.canvases, this.marker, this.tip), {
      role: "img",
      ariaLabel: label,
      onpointermove: (event) => this.point(this.nearest(event)),
      onpointerleave: (event) => event.pointerType === "touch" || this.point(null),
      onclick: (event) => {
        const found = this.nearest(event);
        this.point(found);
        if (!found || found.target.trial) experiment.toggle(found?.target.trial ?? null);
      },
    });
    this.element.style.height = `${height}px`;
    new ResizeObserver(() => this.draw()).observe(this.element);
    matchMedia("screen and (prefers-color-scheme: dark)").addEventListener("change", () =>
      this.draw(),
    );
    experiment.watchers.push(() => this.drawAccent());
  }

  show(chart) {
    this.chart = chart;
    this.draw();
  }

  draw() {
    const { clientWidth: width, clientHeight: height } = this.element;
    if (!width || !this.chart) return;
    this.point(null);
    this.pen = new Pen(this.canvases[0], width, height);
    this.pen.axes(this.chart, width, height);
    this.chart.paint(this.pen);
    this.drawAccent();
  }

  drawAccent() {
    if (!this.pen) return;
    const pen = new Pen(this.canvases[1], this.element.clientWidth, this.element.clientHeight);
    this.chart.accent?.(having(pen, { x: this.pen.x, y: this.pen.y }));
  }

  // A point has to be near, unless there are only a few lines, which are then read at any height.
  nearest(event) {
    if (!this.pen) return null;
    const box = this.element.getBoundingClientRect();
    const [left, top] = [event.clientX - box.left, event.clientY - box.top];
    const weight = this.chart.targets.length <= 3 ? 0.08 : 1;
    let [found, least] = [null, REACH ** 2];
    for (const target of this.chart.targets)
      for (let index = 0; index < target.xs.length; index++) {
        const across = (this.pen.x(target.xs[index]) - left) ** 2;
        if (across >= least) continue;
        const distance = across + (weight * (this.pen.y(target.ys[index]) - top)) ** 2;
        if (distance < least) [found, least] = [{ target, index }, distance];
      }
    return found;
  }

  point(found) {
    this.marker.hidden = this.tip.hidden = !found;
    this.element.style.cursor = found?.target.trial ? "pointer" : "";
    if (!found) return;
    const { target, index } = found;
    const [left, top] = [this.pen.x(target.xs[index]), this.pen.y(target.ys[index])];
    having(tinted(this.marker, target.colour).style, { left: `${left}px`, top: `${top}px` });
    this.tip.replaceChildren(
      ...target
        .tell(index)
        .filter(Boolean)
        .map((line) => make("div", line)),
    );
    const { offsetWidth: width, offsetHeight: height } = this.tip;
    const fits = left + 12 + width <= this.element.clientWidth;
    this.tip.style.left = `${fits ? left + 12 : Math.max(0, left - 12 - width)}px`;
    this.tip.style.top = `${top > height + 10 ? top - height - 10 : top + 12}px`;
  }
}
