/* Draws the time strip: a bar for each slice, with a colour for each service. Gaps stay empty. */
/* exported Strip, extentOf */
/* global prepareCanvas, rateOf, themeColours */
"use strict";

const AXIS_HEIGHT = 16;
const TICK_SPACING = 110;
const TICK_SECONDS = [1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 43200, 86400];

/* When the first of some slices starts, and when the last ends. */
function extentOf(times) {
	return [times[0].start, times.reduce((last, { end }) => Math.max(last, end), 0)];
}

class Strip {
	constructor(canvas, { times, clock }) {
		const [start, end] = extentOf(times);
		Object.assign(this, { canvas, times, clock, start, end: Math.max(start + 1, end) });
	}

	xOf(time) {
		return this.canvas.clientWidth * (time - this.start) / (this.end - this.start);
	}

	/* The place in `times` of the slice that is nearest to the pointer. */
	placeAt({ clientX }) {
		const { left, width } = this.canvas.getBoundingClientRect();
		const time = this.start + (clientX - left) / width * (this.end - this.start);
		const distances = this.times.map(({ start, end }) => Math.max(start - time, time - end));
		return distances.indexOf(distances.reduce((a, b) => Math.min(a, b)));
	}

	/* `chosen` are slices, or null for all. */
	draw({ timeline, markedTimes, found }, chosen) {
		const { clientWidth, clientHeight } = this.canvas;
		const context = prepareCanvas(this.canvas, clientWidth, clientHeight);
		const colour = themeColours();
		const floor = clientHeight - AXIS_HEIGHT, scale = (floor - 3) / (timeline.peak || 1);
		const bright = new Set(chosen || this.times);
		const steadiestFirst = [...timeline.series].sort((a, b) => b.values.size - a.values.size);
		context.fillStyle = colour("panel");
		context.fillRect(0, 0, clientWidth, floor);
		for (const slice of this.times) {
			const x = this.xOf(slice.start), width = this.xOf(slice.end) - x;
			const fill = (paint, strength, base, value) => {
				context.globalAlpha = bright.has(slice) ? strength : 0.3 * strength;
				context.fillStyle = colour(paint);
				context.fillRect(x, floor - rateOf(slice, base) * scale,
					Math.max(width - (width > 4), 1), -rateOf(slice, value) * scale);
				return base + value;
			};
			steadiestFirst.reduce((base, series) =>
				fill(series.colour, markedTimes ? 0.4 : 1, base, series.values.get(slice.index) || 0), 0);
			if (markedTimes)
				fill(found ? "match" : "accent", 1, 0, markedTimes[slice.index]);
		}
		context.globalAlpha = 1;
		if (chosen) {
			const [left, right] = extentOf(chosen).map(time => this.xOf(time));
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
		const step = seconds * 1000, offset = this.clock.zone(this.start).offset;
		context.font = "11px system-ui, sans-serif";
		for (let time = Math.ceil((this.start + offset) / step) * step - offset; time < this.end; time += step) {
			const text = this.clock.text(time), x = Math.round(this.xOf(time));
			const isDay = seconds >= 86400 || (seconds >= 60 && text.endsWith("00:00:00"));
			const label = isDay ? text.slice(0, 10) : text.slice(11, seconds < 60 ? 19 : 16);
			context.fillRect(x, floor, 1, 5);
			if (x + 4 + context.measureText(label).width <= this.canvas.clientWidth)
				context.fillText(label, x + 4, floor + 9);
		}
	}
}
