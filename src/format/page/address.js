/* Keeps the view in the address, after the "#", and each step in the browser's history. */
/* exported Address */
/* global DEFAULT_VIEW */
"use strict";

/* The order in which a view that came by a link, and so has no steps, is taken apart. */
const LAYERS = [["function"], ["search"], ["leaf"], ["zoom"], ["from", "to"], ["service", "process"], ["invert"]];

function encodeView(view) {
	const chosen = Object.entries(view).filter(([, value]) => value);
	return new URLSearchParams(chosen).toString().replace(/%3A/g, ":");
}

class Address {
	constructor(onChange) {
		this.onChange = onChange;
		this.newest = this.steps();
		addEventListener("popstate", () => this.read());
	}

	/* How many steps on this page lie behind the present one. */
	steps() {
		return history.state ? history.state.steps : 0;
	}

	read() {
		const given = new URLSearchParams(location.hash.slice(1));
		this.show(Object.fromEntries(Object.keys(DEFAULT_VIEW).map(key => [key, given.get(key) || ""])), null);
	}

	show(view, gesture) {
		Object.assign(this, { view, gesture, isGoingBack: false });
		this.onChange(view);
	}

	/* Changes in a row that name the same `gesture`, such as the letters of a search, are one step. */
	change(changes, gesture = null, steps = this.steps() + 1) {
		const view = { ...this.view, ...changes }, url = new URL(location.href);
		const goesOn = gesture && gesture === this.gesture;
		if (encodeView(view) === encodeView(this.view))
			return;
		this.show(view, gesture);
		url.hash = encodeView(view);
		if (goesOn)
			history.replaceState(history.state, "", url);
		else
			history.pushState({ steps }, "", url);
		this.newest = this.steps();
	}

	endGesture() {
		this.gesture = null;
	}

	reset() {
		this.change(DEFAULT_VIEW);
	}

	/* As Back, but it never leaves the page. A browser forgets all but its last 50 steps or so. */
	undo() {
		if (this.isGoingBack)
			return;
		if (this.steps() && this.newest - this.steps() < history.length - 1) {
			this.isGoingBack = true;
			history.back();
			return;
		}
		const layer = LAYERS.find(keys => keys.some(key => this.view[key])) || [];
		this.change(Object.fromEntries(layer.map(key => [key, ""])), null, 0);
	}
}
