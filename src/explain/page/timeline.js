"use strict";

const ROW = 24;
const AXIS = 22;
const KINDS = ["kernel", "copy", "nccl", "launch", "blocked", "range"];

// Draws one device's threads and streams. An item is {table, index}, where the table is the device's ops, calls or ranges.
class Timeline {
  constructor(texts, onChoose) {
    this.texts = texts;
    this.onChoose = onChoose;
    this.canvas = document.getElementById("canvas");
    this.axis = document.getElementById("axis");
    this.scroller = document.getElementById("rows");
    this.listen();
  }

  show(device) {
    this.device = device;
    this.rows = device.rows.map((label) => ({ label, items: [], reach: [] }));
    for (const table of [device.calls, device.ranges, device.ops]) {
      table.row.forEach((number, index) => {
        const row = this.rows[number];
        row.table = table;
        row.items.push(index);
        row.reach.push(Math.max(row.reach.at(-1) ?? 0, table.start[index] + table.duration[index]));
      });
    }
    this.limit = this.rows.reduce((last, row) => Math.max(last, row.reach.at(-1)), device.focus[1]);
    this.margin = 16 + 7 * this.rows.reduce((most, row) => Math.max(most, row.label.length), 8);
    this.lit = this.chosen = null;
    document.getElementById("extent").style.height = `${ROW * this.rows.length}px`;
    this.fit();
  }

  light(finding) {
    this.lit = finding && new Map([[this.device.ops, new Set(finding.ops)], [this.device.calls, new Set(finding.calls)]]);
    this.redraw();
  }

  choose(item) {
    this.chosen = item;
    this.onChoose(item);
    this.redraw();
  }

  fit() {
    const [from, to] = this.device.focus;
    this.view(from - 0.02 * (to - from), to + 0.02 * (to - from));
  }

  view(from, to) {
    const span = Math.min(Math.max(to - from, 1), 1.2 * this.limit + 1);
    this.from = Math.min(Math.max((from + to - span) / 2, -span / 2), this.limit - span / 2);
    this.span = span;
    this.redraw();
  }

  zoom(factor, around = this.from + this.span / 2) {
    const scale = Math.min(Math.max(factor, 1 / this.span), (1.2 * this.limit + 1) / this.span);
    this.view(around - (around - this.from) * scale, around + (this.from + this.span - around) * scale);
  }

  reveal(item) {
    const start = item.table.start[item.index];
    const end = start + item.table.duration[item.index];
    if (end < this.from || start > this.from + this.span) this.view(start - this.span / 2, start + this.span / 2);
    const top = ROW * item.table.row[item.index];
    this.scroller.scrollTop = Math.min(Math.max(this.scroller.scrollTop, top + ROW - this.scroller.clientHeight), top);
    this.choose(item);
  }

  get scale() { return (this.scroller.clientWidth - this.margin) / this.span; }
  timeAt(x) { return this.from + (x - this.margin) / this.scale; }

  // The place in a row of its first item that has not ended by then.
  firstAt(row, time) {
    let [low, high] = [0, row.items.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (row.reach[middle] < time) low = middle + 1; else high = middle;
    }
    return low;
  }

  nearest(row, time) {
    const distance = (index) => Math.max(row.table.start[index] - time, time - row.table.start[index] - row.table.duration[index], 0);
    const place = this.firstAt(row, time);
    const [index] = row.items.slice(Math.max(place - 1, 0), place + 1).sort((a, b) => distance(a) - distance(b));
    return { table: row.table, index, distance: distance(index) };
  }

  itemAt({ offsetX, offsetY }) {
    const row = this.rows[Math.floor((offsetY + this.scroller.scrollTop) / ROW)];
    const item = row && offsetX > this.margin && this.nearest(row, this.timeAt(offsetX));
    return item && item.distance * this.scale <= 4 ? item : null;
  }

  step(key) {
    if (!this.chosen) return this.device.ops.row.length ? this.reveal(this.nearest(this.rows.at(-1), this.from)) : undefined;
    const { table, index } = this.chosen;
    const row = this.rows[table.row[index] + ({ ArrowUp: -1, ArrowDown: 1 }[key] ?? 0)];
    if (!row) return;
    const along = { ArrowLeft: -1, ArrowRight: 1 }[key];
    const next = along ? row.items[row.items.indexOf(index) + along] : this.nearest(row, table.start[index]).index;
    if (next !== undefined) this.reveal({ table: row.table, index: next });
  }

  listen() {
    const canvas = this.canvas;
    let drag = null;
    canvas.addEventListener("wheel", (event) => {
      if (event.offsetX < this.margin) return;  // over the labels, it scrolls the rows
      event.preventDefault();
      const pixels = event.deltaMode ? 30 : 1;
      this.from += (pixels * event.deltaX) / this.scale;
      this.zoom(Math.exp((pixels * event.deltaY) / 400), this.timeAt(event.offsetX));
    }, { passive: false });
    canvas.addEventListener("pointerdown", (event) => {
      drag = { x: event.clientX, y: event.clientY, from: this.from, top: this.scroller.scrollTop, moved: false };
      canvas.setPointerCapture(event.pointerId);
    });
    canvas.addEventListener("pointermove", (event) => {
      if (!drag) {
        const item = this.itemAt(event);
        canvas.title = item ? this.labelOf(item.table, item.index) : "";
        return;
      }
      drag.moved ||= Math.hypot(event.clientX - drag.x, event.clientY - drag.y) > 4;
      if (!drag.moved) return;
      const from = drag.from - (event.clientX - drag.x) / this.scale;
      this.scroller.scrollTop = drag.top - (event.clientY - drag.y);
      this.view(from, from + this.span);
    });
    canvas.addEventListener("pointerup", (event) => {
      if (drag && !drag.moved) this.choose(this.itemAt(event));
      drag = null;
    });
    canvas.addEventListener("pointercancel", () => { drag = null; });
    canvas.addEventListener("keydown", (event) => {
      if (event.ctrlKey || event.metaKey || event.altKey) return;
      const factor = { "+": 0.5, "=": 0.5, "-": 2 }[event.key];
      const start = this.chosen?.table.start[this.chosen.index];
      if (factor) this.zoom(factor, start); else if (event.key.startsWith("Arrow")) this.step(event.key); else return;
      event.preventDefault();
    });
    this.scroller.addEventListener("scroll", () => this.redraw());
    new ResizeObserver(() => this.redraw()).observe(this.scroller);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.redraw());
  }

  labelOf(table, index) { return this.texts[(table.shortName ?? table.name)[index]]; }

  redraw() {
    this.frame ??= requestAnimationFrame(() => {
      this.frame = null;
      if (this.device) this.draw();
    });
  }

  pen(canvas, height) {
    const width = this.scroller.clientWidth;
    Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
    Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
    const pen = canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    return Object.assign(pen, { font: "12px system-ui, sans-serif", textBaseline: "middle" });
  }

  draw() {
    const style = getComputedStyle(document.documentElement);
    const names = [...KINDS, "lit", "text", "faint", "line", "back"];
    this.colours = Object.fromEntries(names.map((name) => [name, style.getPropertyValue(`--${name}`)]));
    const { clientHeight, scrollTop } = this.scroller;
    const pen = this.pen(this.canvas, clientHeight);
    this.drawAxis(pen, clientHeight);
    const first = Math.floor(scrollTop / ROW);
    const visible = this.rows.slice(first, first + Math.ceil(clientHeight / ROW) + 1);
    pen.translate(0, -scrollTop);
    visible.forEach((row, place) => this.drawRow(pen, row, ROW * (first + place)));
    if (this.chosen) this.drawChosen(pen);
    pen.fillStyle = this.colours.back;
    pen.fillRect(0, scrollTop, this.margin, clientHeight);
    pen.fillStyle = this.colours.text;
    visible.forEach((row, place) => pen.fillText(row.label, 8, ROW * (first + place + 0.5)));
  }

  drawAxis(grid, height) {
    const pen = this.pen(this.axis, AXIS);
    const decade = 10 ** Math.floor(Math.log10(110 / this.scale));
    const step = decade * [1, 2, 5, 10].find((each) => each * decade * this.scale >= 110);
    if (!(step > 0)) return;
    const decimals = Math.max(0, 3 - Math.floor(Math.log10(step) + 1e-9));
    pen.fillStyle = this.colours.faint;
    grid.fillStyle = this.colours.line;
    for (let tick = Math.max(0, Math.ceil(this.from / step)); tick * step < this.from + this.span; ++tick) {
      const x = this.margin + (tick * step - this.from) * this.scale;
      pen.fillText(`${((tick * step) / 1000).toFixed(decimals)} ms`, x + 3, AXIS / 2);
      grid.fillRect(Math.round(x), 0, 1, height);
    }
  }

  boxOf(table, index, scale = this.scale) {
    const x = this.margin + (table.start[index] - this.from) * scale;
    const left = Math.max(x, this.margin - 2);
    return [left, Math.max(Math.min(x + table.duration[index] * scale, this.canvas.width) - left, 1)];
  }

  // Items under a pixel wide are drawn once for each pixel, and lit ones last.
  drawRow(pen, row, top) {
    const { table } = row;
    const scale = this.scale;
    const lit = this.lit?.get(table);
    const first = this.firstAt(row, this.from);
    for (const drawsLit of lit ? [false, true] : [false]) {
      let drawnTo = -Infinity;
      for (let place = first; place < row.items.length; ++place) {
        const index = row.items[place];
        if (table.start[index] > this.from + this.span) break;
        const right = this.margin + (table.start[index] + table.duration[index] - this.from) * scale;
        if (right <= drawnTo || (lit?.has(index) ?? false) !== drawsLit) continue;
        const [x, width] = this.boxOf(table, index, scale);
        drawnTo = x + width;
        pen.globalAlpha = lit && !drawsLit ? 0.45 : 1;
        pen.fillStyle = this.colours[drawsLit ? "lit" : KINDS[table.kind[index]]];
        pen.fillRect(x, top + 3, width > 4 ? width - 1 : width, ROW - 6);
        pen.globalAlpha = 1;
        pen.fillStyle = lit && !drawsLit ? this.colours.text : "#fff";
        if (width > 36) this.drawLabel(pen, this.labelOf(table, index), x, top, width);
      }
    }
  }

  drawLabel(pen, label, x, top, width) {
    pen.save();
    pen.beginPath();
    pen.rect(x, top, width - 4, ROW);
    pen.clip();
    pen.fillText(label, x + 5, top + ROW / 2);
    pen.restore();
  }

  // An outline, and a line from what decided its start.
  drawChosen(pen) {
    const { table, index } = this.chosen;
    const [x, width] = this.boxOf(table, index);
    const top = ROW * table.row[index];
    Object.assign(pen, { strokeStyle: this.colours.text, lineWidth: 2 });
    pen.strokeRect(x, top + 2, width, ROW - 4);
    if (table !== this.device.ops) return;
    const [source, number] = table.blocker[index] >= 0 ? [table, table.blocker[index]] : [this.device.calls, table.call[index]];
    if (number < 0) return;
    const [left, length] = this.boxOf(source, number);
    const point = [Math.min(left + length, x), ROW * (source.row[number] + 0.5)];
    pen.beginPath();
    pen.arc(...point, 2, 0, 2 * Math.PI);
    pen.moveTo(...point);
    pen.lineTo(x, top + ROW / 2);
    pen.stroke();
  }
}
