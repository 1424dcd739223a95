/* Chooses a time on the strip, and puts its caption and its legend around it. */
/* exported Timebar */
/* global Strip, byId, extentOf, formatDuration, make, rateOf, showTooltip, withSwatch */
"use strict";

class Timebar {
	constructor(model, address) {
		const canvas = byId("strip");
		Object.assign(this, { model, address, strip: new Strip(canvas, model), scene: null, pressed: null });
		this.range = null; /* the places in model.times at which the choice began and ended */
		canvas.onpointerdown = event => this.press(event);
		canvas.onpointermove = event => (this.pressed ? this.drag(event) : this.hover(event));
		canvas.onpointerup = event => this.release(event);
		canvas.onpointercancel = () => this.show(this.scene);
		canvas.onpointerleave = () => showTooltip(null);
		canvas.onkeydown = event => this.key(event);
		canvas.onblur = () => address.endGesture();
		byId("timeline").hidden = false;
	}

	show(scene) {
		const { times, timeline, measure } = scene;
		if (!this.scene || this.scene.timeline !== timeline)
			this.showLegend(timeline.series);
		const places = times && [times[0], times[times.length - 1]].map(slice => this.model.times.indexOf(slice));
		const backwards = places && this.range && this.range[0] === places[1];
		Object.assign(this, { scene, range: backwards ? places.reverse() : places, pressed: null });
		let caption = this.model.clock.span(...extentOf(times || this.model.times));
		if (times) {
			const duration = formatDuration(times.reduce((sum, slice) => sum + slice.duration, 0));
			caption += ` \u00b7 ${measure.quantity(scene.selection.weight)} in ${duration}`;
		}
		byId("range").textContent = caption;
		byId("advice").textContent = times ? "Click to clear" : "Drag to choose a time";
		byId("peak").textContent = `peak ${measure.rate(timeline.peak)}`;
		this.draw();
	}

	showLegend(series) {
		const item = ({ name, colour, filter }) => make("li", withSwatch(filter
			? make("button", name, { title: `Show only ${name}`, onclick: () => this.address.change(filter) })
			: make("span", name), colour));
		byId("series").replaceChildren(...(series.some(({ filter }) => filter) ? series.map(item) : []));
	}

	chosen() {
		return this.range && this.model.times.slice(Math.min(...this.range), Math.max(...this.range) + 1);
	}

	draw() {
		this.strip.draw(this.scene, this.chosen());
	}

	commit(gesture) {
		const stamp = time => new Date(time).toISOString().replace(".000", "");
		const [from, to] = this.range ? extentOf(this.chosen()).map(stamp) : ["", ""];
		this.address.change({ from, to }, gesture);
	}

	hover(event) {
		const { timeline, measure } = this.scene;
		const slice = this.model.times[this.strip.placeAt(event)];
		const rate = value => measure.rate(rateOf(slice, value));
		const parts = timeline.series.map(series => [series, series.values.get(slice.index)])
			.filter(([, value]) => value).sort((a, b) => b[1] - a[1])
			.map(([{ name, colour }, value]) => withSwatch(make("span", `${name}: ${rate(value)}`), colour));
		showTooltip([this.model.clock.span(slice.start, slice.end), `${rate(timeline.totals[slice.index])} in all`,
			...(timeline.series.length > 1 ? parts : [])], event);
	}

	press(event) {
		const place = this.strip.placeAt(event);
		if (event.button)
			return;
		event.target.setPointerCapture(event.pointerId);
		this.pressed = { x: event.clientX };
		this.range = [place, place];
		showTooltip(null);
		this.draw();
	}

	drag(event) {
		this.range[1] = this.strip.placeAt(event);
		this.draw();
	}

	/* A click chooses one slice or, if there was a choice, clears it. */
	release(event) {
		if (!this.pressed)
			return;
		if (this.scene.times && Math.abs(event.clientX - this.pressed.x) < 3)
			this.range = null;
		this.pressed = null;
		this.commit();
	}

	key(event) {
		if ((event.key !== "ArrowLeft" && event.key !== "ArrowRight") || event.altKey || event.metaKey)
			return;
		const step = event.key === "ArrowLeft" ? -1 : 1, last = this.model.times.length - 1;
		const from = this.range ? this.range[1] : (step > 0 ? -1 : last + 1);
		const place = Math.min(Math.max(from + step, 0), last);
		this.range = [event.shiftKey && this.range ? this.range[0] : place, place];
		event.preventDefault();
		this.commit("strip");
	}
}
