/*
 * A view is what the reader has chosen, as the address holds it. A scene is all that follows from
 * a view. Every part of the page shows the scene and nothing else, so that none can disagree.
 */
/* exported DEFAULT_VIEW, Scene */
/* global Tree, parseSearch, rankChanges, sumFunctions, sumMarked, sumTimeline */
"use strict";

const DEFAULT_VIEW = Object.freeze({
	measure: "",
	service: "",
	process: "",
	from: "", /* both in RFC 3339 */
	to: "",
	widths: "", /* "before" or "after" */
	invert: "", /* "1" */
	zoom: "", /* a Tree's path from the root. Inverted, it still chooses the stacks */
	leaf: "", /* the same from the leaves, the other way round */
	search: "",
	function: "", /* a Model's token */
	sort: "", /* a column; with "-" in front, in reverse */
	table: "", /* "0" */
});

class Scene {
	/* What the change from the scene before leaves alone is not summed again. */
	constructor(model, view, before) {
		Object.assign(this, { model, view, kept: new Map(), keptBefore: before ? before.kept : new Map() });
		this.filter();
		this.zoom();
		this.mark();
		this.keptBefore = null;
	}

	keep(name, causes, make) {
		const old = this.keptBefore.get(name);
		const holds = old && causes.every((cause, index) => cause === old.causes[index]);
		this.kept.set(name, holds ? old : { causes, value: make() });
		return this.kept.get(name).value;
	}

	/* A choice that this profile does not have, as in a link to another, counts as none. */
	filter() {
		const { model, view } = this;
		const field = ["service", "process"].find(key => view[key] && model.owners.some(owner => owner[key] === view[key]));
		this.measure = model.measures.find(({ name }) => name === view.measure) || model.usualMeasure;
		this.widths = model.comparison && ["before", "after"].includes(view.widths) ? view.widths : "";
		this.owner = field ? { field, name: view[field] } : null;
		this.owners = this.keep("owners", [view.service, view.process],
			() => (field ? model.owners.map(owner => owner[field] === view[field]) : null));
		this.times = this.keep("times", [view.from, view.to], () => {
			const [from, to] = [Date.parse(view.from) || 0, Date.parse(view.to) || Infinity];
			const times = model.times.filter(({ start, end }) => start >= from && end <= to);
			return (view.from || view.to) && times.length ? times : null;
		});
		const { measure, owners, times, widths } = this;
		this.selection = this.keep("selection", [measure, owners, times, widths], () => {
			const slices = times && model.slices.map(() => false);
			for (const { index } of times || [])
				slices[index] = true;
			return model.select({ measure, owners, slices, widths });
		});
		if (model.times.length > 1)
			this.timeline = this.keep("timeline", [measure, owners], () => sumTimeline(model, measure, owners));
	}

	/* `scope` is the node that is zoomed in the tree that is not shown. */
	zoom() {
		const { model, view, selection } = this;
		const inverted = this.inverted = view.invert === "1";
		[this.zoomKey, this.scopeKey] = inverted ? ["leaf", "zoom"] : ["zoom", "leaf"];
		const scope = this.scope = this.keep("scope", [selection, inverted, view[this.scopeKey]],
			() => new Tree(selection, selection.stacks, !inverted).follow(view[this.scopeKey]));
		const tree = this.tree = this.keep("tree", [scope], () => new Tree(selection, scope.stacks, inverted));
		const zoomed = this.zoomed = tree.follow(view[this.zoomKey]);
		this.rows = this.keep("rows", [zoomed], () => {
			const rows = sumFunctions(selection, zoomed.stacks);
			if (model.comparison)
				rankChanges(tree, zoomed, rows);
			return rows;
		});
	}

	/* `found` is by the search, and `chosen` is the number of the function, or -1. */
	mark() {
		const { model, view, measure, owners } = this;
		this.found = this.keep("found", [view.search], () => {
			const search = view.search && parseSearch(view.search);
			return search ? { ...model.find(frame => search.matches(frame.name)), fault: search.fault } : null;
		});
		this.chosen = view.function ? model.frames.findIndex((frame, index) => model.token(index) === view.function) : -1;
		const marked = this.keep("marked", [this.found, this.chosen],
			() => (this.found || this.chosen < 0 ? this.found : model.find((frame, index) => index === this.chosen)));
		if (this.timeline && marked)
			this.markedTimes = this.keep("markedTimes", [marked, measure, owners],
				() => sumMarked(model, measure, owners, marked));
	}

	/* The change of view that zooms to a node of the tree. */
	zoomTo(node) {
		return { [this.zoomKey]: this.tree.pathOf(node) };
	}
}
