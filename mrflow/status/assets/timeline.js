// Every attempt as a bar in its worker's lane. A canvas draws ten thousand of them at once.

const LANES = { names: 110, axis: 22, thinnest: 3, thickest: 28, together: 420 };
// In the order of drawing, so that a rare setback shows among thousands of tasks.
const COLOURS = ["map", "merge", "reduce", "sample", "dropped", "retry", "backup", "failed"];

class Timeline {
  constructor(canvas) {
    this.canvas = canvas;
    this.zoom = this.drag = null;
    const key = (name) => styled(make("i"), { background: `var(--${name})` });
    byId("legend").append(...COLOURS.map((name) => make("small", key(name), name)));
    canvas.onpointerdown = (event) => {
      canvas.setPointerCapture(event.pointerId);
      this.drag = [event.offsetX, event.offsetX];
    };
    canvas.onpointermove = (event) => {
      if (!this.drag) return this.explain(event);
      this.drag[1] = event.offsetX;
      this.draw();
    };
    canvas.onpointerup = () => {
      const [from, to] = (this.drag ?? [0, 0]).sort((a, b) => a - b);
      if (to - from > 4) this.zoom = [Math.max(0, this.timeAt(from)), this.timeAt(to)];
      this.drag = null;
      this.draw();
    };
    canvas.ondblclick = () => {
      this.zoom = null;
      this.draw();
    };
    canvas.onpointerleave = () => (byId("tip").hidden = true);
  }

  show(film, moment) {
    if (film !== this.film) this.lanes = lanesOf(film.attempts);
    Object.assign(this, { film, moment });
    this.draw();
  }

  timeAt(x) {
    return this.from + (x - LANES.names) / this.scale;
  }

  xAt(time) {
    return LANES.names + (time - this.from) * this.scale;
  }

  draw() {
    const { canvas, lanes } = this;
    const fitting = Math.floor(LANES.together / lanes.length);
    this.pitch = Math.max(LANES.thinnest, Math.min(LANES.thickest, fitting));
    const [width, bottom] = [canvas.clientWidth, lanes.length * this.pitch];
    canvas.style.height = `${bottom + LANES.axis}px`;
    canvas.width = width * devicePixelRatio;
    canvas.height = (bottom + LANES.axis) * devicePixelRatio;
    const [from, to] = this.zoom ?? [0, this.film.seconds];
    this.from = from;
    this.scale = (width - LANES.names - 2) / Math.max(to - from, 1e-4);

    const pen = canvas.getContext("2d");
    const style = getComputedStyle(canvas);
    const use = (name) => (pen.fillStyle = style.getPropertyValue(`--${name}`));
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = `11px ${style.fontFamily}`;
    pen.textBaseline = "middle";
    this.drawAxes(pen, use, width, bottom);
    this.drawBars(pen, use, width);
    use("ink");
    const now = this.xAt(this.moment.time);
    if (!this.moment.last && now >= LANES.names) pen.fillRect(now, 0, 1, bottom);
    pen.globalAlpha = 0.15;
    if (this.drag) pen.fillRect(this.drag[0], 0, this.drag[1] - this.drag[0], bottom);
  }

  drawAxes(pen, use, width, bottom) {
    const least = 90 / this.scale;
    const unit = least > 1800 ? 3600 : least > 30 ? 60 : 1;
    const power = unit * 10 ** Math.floor(Math.log10(least / unit));
    const step = [1, 2, 5, 10].map((times) => times * power).find((each) => each >= least);
    const places = Math.max(0, -Math.floor(Math.log10(step)));
    for (let tick = Math.ceil(this.from / step); this.xAt(tick * step) < width - 40; tick++) {
      const [time, x] = [tick * step, Math.round(this.xAt(tick * step))];
      use("line");
      pen.fillRect(x, 0, 1, bottom + 16);
      use("quiet");
      const label = step < 1 ? `${time.toFixed(places)} s` : duration(time);
      pen.fillText(label.replace(/ 0 (s|min)$/, ""), x + 4, bottom + 12);
    }
    const every = Math.ceil(12 / this.pitch);
    use("quiet");
    this.lanes.forEach(({ worker }, row) => {
      const name = worker.length > 17 ? `…${worker.slice(-16)}` : worker;
      const y = Math.max(6, (row + 0.5) * this.pitch);
      if (row % every === 0) pen.fillText(name, 0, y, LANES.names - 8);
    });
  }

  drawBars(pen, use, width) {
    const time = this.moment.time;
    const bars = Map.groupBy(this.moment.attempts, (attempt) => colourOf(attempt, time));
    const margin = Math.max(0.5, Math.floor(this.pitch / 8));
    for (const colour of COLOURS) {
      use(colour);
      const thinnest = COLOURS.indexOf(colour) < COLOURS.indexOf("retry") ? 1 : 3;
      for (const attempt of bars.get(colour) ?? []) {
        const start = Math.max(LANES.names, Math.round(this.xAt(attempt.start)));
        const end = Math.min(width, Math.round(this.xAt(Math.min(attempt.end ?? time, time))));
        if (end < start) continue;
        const length = Math.max(thinnest, end - start - (end - start > 3));
        pen.globalAlpha = hasEnded(attempt, time) ? 1 : 0.5;
        pen.fillRect(start, attempt.lane * this.pitch + margin, length, this.pitch - 2 * margin);
      }
    }
    pen.globalAlpha = 1;
  }

  explain(event) {
    const { time } = this.moment;
    const [at, slack] = [this.timeAt(event.offsetX), 2 / this.scale];
    const lane = this.lanes[Math.floor(event.offsetY / this.pitch)]?.attempts ?? [];
    const under = (reach) =>
      lane.filter((a) => a.start <= Math.min(time, at + reach) && at - reach <= (a.end ?? time));
    const attempt = under(slack).find((a) => a.kind || a.error) ?? under(0)[0] ?? under(slack)[0];
    const tip = byId("tip");
    tip.hidden = !attempt;
    if (!attempt) return;
    const ended = hasEnded(attempt, time);
    const took = duration((ended ? attempt.end : time) - attempt.start);
    const how = [attempt.kind, ended ? attempt.status : "unfinished", took, attempt.worker];
    const lines = [attempt.name, how.filter(Boolean).join(" · "), ended && attempt.error];
    tip.textContent = lines.filter(Boolean).join("\n");
    const left = Math.min(event.clientX + 12, innerWidth - tip.offsetWidth - 20);
    styled(tip, { left: `${Math.max(0, left)}px`, top: `${event.clientY + 16}px` });
  }
}

// A worker of a cluster may run several attempts at once, and then has several lanes.
function lanesOf(attempts) {
  const workers = [...Map.groupBy(attempts, (attempt) => attempt.worker)];
  workers.sort(([a], [b]) => a.localeCompare(b, "en", { numeric: true }));
  const lanes = workers.flatMap(([worker, own]) => {
    const found = [];
    for (const attempt of own) {
      let lane = found.find((each) => hasEnded(each.attempts.at(-1), attempt.start));
      if (!lane) found.push((lane = { worker, attempts: [] }));
      lane.attempts.push(attempt);
    }
    return found;
  });
  lanes.forEach((lane, row) => lane.attempts.forEach((attempt) => (attempt.lane = row)));
  return lanes;
}

function colourOf(attempt, time) {
  if (hasFailed(attempt, time)) return "failed";
  if (attempt.kind) return attempt.kind;
  const lost = hasEnded(attempt, time) && attempt.status === "superseded";
  return lost || !attempt.stage ? "dropped" : attempt.stage.phase;
}
