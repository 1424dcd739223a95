/* The time strip: a bar for each slice, over which a range is dragged out. Gaps stay empty. */
/* exported Strip */
/* global prepareCanvas, themeColours */
"use strict";

const AXIS_HEIGHT = 16;
const TICK_SPACING = 110;
const TICK_SECONDS = [1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 43200, 86400];

class Strip {
	constructor(canvas, slices, utc, onChange) {
		this.canvas = canvas;
		this.slices = slices;
		this.utc = utc;
		this.onChange = onChange;
		/* The numbers of the slices that have a time, in order of it. */
		this.order = slices.map((slice, index) => index).filter(index => slices[index].start)
			.sort((a, b) => slices[a].start - slices[b].start);
		this.start = Math.min(...this.order.map(index => slices[index].start));
		this.end = Math.max(this.start + 1, ...this.order.map(index => slices[index].end));
		this.range = null; /* the places in `order` at which a selection began and ended */
		this.bars = [];
		canvas.addEventListener("pointerdown", event => this.press(event));
		canvas.addEventListener("pointermove", event => this.drag(event));
		canvas.addEventListener("pointerup", event => this.release(event));
		canvas.addEventListener("keydown", event => this.key(event));
	}

	/* For each slice, whether it is selected; or null if all are. */
	selection() {
		if (!this.range)
			return null;
		const selected = this.slices.map(() => false);
		for (const index of this.order.slice(Math.min(...this.range), Math.max(...this.range) + 1))
			selected[index] = true;
		return selected;
	}

	/* The wall times, in milliseconds, at which the selection starts and ends. */
	extent() {
		const [first, last] = this.range || [0, this.order.length - 1];
		return [this.slices[this.order[Math.min(first, last)]].start,
			this.slices[this.order[Math.max(first, last)]].end];
	}

	offset(time) {
		return this.utc ? 0 : -60000 * new Date(time).getTimezoneOffset();
	}

	/* "2026-01-02 03:10:00" */
	timeText(time) {
		return new Date(time + this.offset(time)).toISOString().slice(0, 19).replace("T", " ");
	}

	xOf(time) {
		return this.canvas.clientWidth * (time - this.start) / (this.end - this.start);
	}

	placeAt(event) {
		const x = event.clientX - this.canvas.getBoundingClientRect().left;
		const distances = this.order.map(index =>
			Math.max(this.xOf(this.slices[index].start) - x, x - this.xOf(this.slices[index].end)));
		return distances.indexOf(Math.min(...distances));
	}

	press(event) {
		this.canvas.setPointerCapture(event.pointerId);
		this.pressed = { x: event.clientX, hadRange: Boolean(this.range) };
		this.range = [this.placeAt(event), this.placeAt(event)];
		this.draw();
	}

	drag(event) {
		if (!this.pressed)
			return;
		this.range[1] = this.placeAt(event);
		this.draw();
	}

	/* A click selects one slice or, if there was a selection, clears it. */
	release(event) {
		if (!this.pressed)
			return;
		if (this.pressed.hadRange && Math.abs(event.clientX - this.pressed.x) < 3)
			this.range = null;
		this.pressed = null;
		this.onChange();
	}

	key(event) {
		if (event.key !== "ArrowLeft" && event.key !== "ArrowRight")
			return;
		const step = event.key === "ArrowLeft" ? -1 : 1, last = this.order.length - 1;
		const from = this.range ? this.range[1] : (step > 0 ? -1 : last + 1);
		const place = Math.min(Math.max(from + step, 0), last);
		this.range = [event.shiftKey && this.range ? this.range[0] : place, place];
		event.preventDefault();
		this.onChange();
	}

	clear() {
		this.range = this.pressed = null;
	}

	/* A slice's value for each nanosecond of it: for CPU time, the number of busy CPUs. */
	rate(index, value) {
		return value / (this.slices[index].duration || 1e9);
	}

	peak() {
		return Math.max(...this.order.map(index => this.rate(index, this.bars[index].value)));
	}

	draw() {
		const { clientWidth, clientHeight } = this.canvas;
		const context = prepareCanvas(this.canvas, clientWidth, clientHeight);
		const colour = themeColours();
		const floor = clientHeight - AXIS_HEIGHT, scale = (floor - 3) / (this.peak() || 1);
		const selected = this.selection();
		context.fillStyle = colour("panel");
		context.fillRect(0, 0, clientWidth, floor);
		for (const index of this.order) {
			const x = this.xOf(this.slices[index].start);
			const width = this.xOf(this.slices[index].end) - x;
			context.globalAlpha = !selected || selected[index] ? 1 : 0.3;
			for (const [part, paint] of [["value", "native"], ["matched", "match"]]) {
				const height = this.rate(index, this.bars[index][part]) * scale;
				context.fillStyle = colour(paint);
				context.fillRect(x, floor - height, Math.max(width - (width > 4), 1), height);
			}
		}
		context.globalAlpha = 1;
		if (selected) {
			const [left, right] = this.extent().map(time => this.xOf(time));
			context.strokeStyle = colour("accent");
			context.lineWidth = 2;
			context.strokeRect(left + 1, 1, Math.max(right - left - 2, 1), floor - 2);
		}
		context.fillStyle = colour("faint");
		this.drawAxis(context, floor);
	}

	drawAxis(context, floor) {
		const least = (this.end - this.start) / 1000 * TICK_SPACING / this.canvas.clientWidth;
		const seconds = TICK_SECONDS.find(tick => tick >= least) || Math.ceil(least / 86400) * 86400;
		const step = seconds * 1000, offset = this.offset(this.start);
		context.font = "11px system-ui, sans-serif";
		for (let time = Math.ceil((this.start + offset) / step) * step - offset; time < this.end; time += step) {
			const text = this.timeText(time), x = Math.round(this.xOf(time));
			const isDay = seconds >= 86400 || (seconds >= 60 && text.endsWith("00:00:00"));
			const label = isDay ? text.slice(0, 10) : text.slice(11, seconds < 60 ? 19 : 16);
			context.fillRect(x, floor, 1, 5);
			if (x + 4 + context.measureText(label).width <= this.canvas.clientWidth)
				context.fillText(label, x + 4, floor + 9);
		}
	}
}
